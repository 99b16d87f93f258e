"""A linear map under which edits move a vector least, found without gradients."""

import torch
from torch import Tensor

_SHRINKAGE = 0.05


def whitening(plain: Tensor, changes: Tensor, dimension: int) -> Tensor:
    """Whiten by the covariance of (edited - plain), then keep the top principal axes, softened.

    plain: (N, width), centred. changes: (M, width). Returns (width, at most `dimension`), scaled so
    that the entries of `plain @ result` have a spread of 1.
    """
    plain, changes = plain.float(), changes.float()
    noise = changes.T @ changes / len(changes)
    floor = _SHRINKAGE * noise.diag().mean() + 1e-12
    variances, axes = torch.linalg.eigh(noise + floor * torch.eye(len(noise)))
    first = axes / variances.sqrt()
    plain = plain @ first
    variances, axes = torch.linalg.eigh(plain.T @ plain / len(plain))
    variances = variances.clamp(min=0)
    second = (axes / (variances + 1) ** 0.25)[:, -dimension:]
    result: Tensor = first @ second / (plain @ second).std().clamp(min=1e-12)
    return result

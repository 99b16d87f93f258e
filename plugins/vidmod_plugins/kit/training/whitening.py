"""Fitting, in closed form, a linear map under which edits move a vector least."""

import torch
from torch import Tensor

_SHRINKAGE = 0.05


def whitening(plain: Tensor, changes: Tensor, dimension: int) -> Tensor:
    """Whiten by the covariance of (edited - plain), and keep the top principal axes.

    Each kept axis is scaled down by the fourth root of its variance plus 1. `plain` is (N, width)
    and centred, and `changes` is (M, width). The result is (width, at most `dimension`), scaled so
    that the entries of `plain @ result` have a standard deviation of 1.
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

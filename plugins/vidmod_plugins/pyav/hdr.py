"""Tone mapping from the two HDR transfers of ITU-R BT.2100 to an ordinary display.

Light up to HDR's reference white is kept as it is, and brighter colours are brought into range.
FFmpeg gives nearly the same picture, but spends seconds on a lookup table for each video.
"""

from functools import cache

import numpy as np

from vidmod_core import Array

PQ, HLG = 16, 18  # transfer characteristics, as ITU-T H.273 numbers them

_WHITE_NITS = 203  # reference white, from ITU-R BT.2408
_HLG_PEAK_NITS = 1000
_HLG_GAMMA = 1.2
_DISPLAY_GAMMA = 2.4
_KEPT_COLOUR = 0.6  # a colour that is too bright gets dimmer by this share, and paler by the rest
_BT709_LUMINANCE = np.array([0.2126, 0.7152, 0.0722], np.float32)
_BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
_FROM_BT2020 = [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
_FROM_P3 = [[1.2249, -0.2249, 0.0], [-0.0421, 1.0421, 0.0], [-0.0196, -0.0786, 1.0983]]
_TO_BT709 = {9: _FROM_BT2020, 11: _FROM_P3, 12: _FROM_P3}  # other primaries are close to BT.709


def to_light(signal: Array, transfer: int) -> Array:
    """From uint16 signal values to float32 light, in which 1 is the most that they can carry."""
    return np.asarray(_light_table(transfer).take(signal))


def tone_map(light: Array, transfer: int, primaries: int) -> Array:
    """The (H, W, 3) uint8 picture for (H, W, 3) RGB from `to_light`."""
    rgb = light.reshape(-1, 3).T
    if transfer == HLG:
        gain = np.maximum(_BT2020_LUMINANCE @ rgb, 0) ** (_HLG_GAMMA - 1)
        rgb = rgb * gain * (_HLG_PEAK_NITS / _WHITE_NITS)
    else:
        rgb = rgb * (10_000 / _WHITE_NITS)
    rgb = np.array(_TO_BT709.get(primaries, np.eye(3)), np.float32) @ rgb
    signal = _encode(rgb)
    peak = rgb.max(axis=0)
    if (is_bright := peak > 1).any():
        bright, peak = rgb[:, is_bright], peak[is_bright]
        grey = np.minimum(_BT709_LUMINANCE @ bright, 1)
        paler = grey + (bright - grey) * (1 - grey) / (peak - grey)
        dimmer = bright / peak
        signal[:, is_bright] = _KEPT_COLOUR * _encode(dimmer) + (1 - _KEPT_COLOUR) * _encode(paler)
    return np.asarray((255 * signal + 0.5).astype(np.uint8).T.reshape(light.shape))


def _encode(light: Array) -> Array:
    return np.asarray(light.clip(1e-9, 1) ** (1 / _DISPLAY_GAMMA))


@cache
def _light_table(transfer: int) -> Array:
    """PQ's EOTF and HLG's inverse OETF, from tables 4 and 5 of BT.2100."""
    signal = np.linspace(0, 1, 1 << 16)
    if transfer == HLG:
        upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(signal <= 0.5, signal**2 / 3, upper)
    else:
        root = signal ** (1 / 78.84375)
        light = (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610)
    return light.astype(np.float32)

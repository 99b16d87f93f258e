"""Videos with rare colour tags, and HDR."""

import av
import numpy as np
import pytest
from av.video.reformatter import VideoReformatter
from muxing import Video, film, mux, read, shows

from vidmod_core import Sampling
from vidmod_plugins.pyav.scaler import Decoded, Rendering, Scaler

IMAGE = film(1, 1)[0]
PQ, HLG = 16, 18
TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]])


def tagged(planes, **tags):
    """A lossless video of three components, of which the last two lie around 0."""
    levels = np.moveaxis(planes * [219, 224, 224] + [16, 128, 128], 2, 0) * 4
    frame = av.VideoFrame(*planes.shape[1::-1], "yuv444p10le")
    for plane, values in zip(frame.planes, levels.round().astype(np.uint16), strict=True):
        plane.update(np.ascontiguousarray(values))
    for name, value in tags.items():
        setattr(frame, name, value)
    return mux(
        "mp4", Video([frame], pix_fmt="yuv444p10le", options={"x264-params": "qp=0"}, tags=tags)
    )


def ycbcr(rgb, red=0.2126, blue=0.0722):
    luma = rgb @ [red, 1 - red - blue, blue]
    return np.dstack(
        [luma, (rgb[..., 2] - luma) / (2 - 2 * blue), (rgb[..., 0] - luma) / (2 - 2 * red)]
    )


def nits(image, white=203):
    return (image / 255) ** 2.4 @ TO_BT2020.T * white


def pq(light):
    root = (light / 10_000) ** (2610 / 16384)
    return ((0.8359375 + 18.8515625 * root) / (1 + 18.6875 * root)) ** 78.84375


def hlg(light):
    luminance = np.maximum(light @ [0.2627, 0.678, 0.0593], 1e-6)[..., None] / 1000
    scene = (light / 1000 * luminance ** (-1 / 6)).clip(0, 1)
    upper = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-6)) + 0.55991073
    return np.where(scene < 1 / 12, np.sqrt(3 * scene), upper)


def hdr(transfer, white=203):
    planes = ycbcr({PQ: pq, HLG: hlg}[transfer](nits(IMAGE, white)), 0.2627, 0.0593)
    return tagged(planes, colorspace=9, color_trc=transfer, color_primaries=9)


@pytest.mark.parametrize("matrix", [8, 10, 11, 12, 13, 14])
def test_an_ordinary_picture_with_a_rare_matrix_tag_is_shown(matrix):
    found = read(tagged(ycbcr(IMAGE / 255), colorspace=matrix))
    assert found.error is None
    assert found.track_of(IMAGE) == (1 if matrix in (8, 14) else 0)


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv444p10le", "gbrp", "gray"])
def test_every_value_of_every_colour_tag_is_scaled(pix_fmt):
    values, scaler = [*range(24), 200], Scaler()
    combinations = [(v, 2, 2) for v in values] + [(1, v, 2) for v in values]
    combinations += [(v, t, v) for v in values for t in (PQ, HLG)]
    for tags in combinations:
        frame = av.VideoFrame.from_ndarray(IMAGE, "rgb24").reformat(format=pix_fmt)
        frame.colorspace, frame.color_trc, frame.color_primaries = tags
        for sampling in (Sampling(size=64), Sampling(size=64, grey=True)):
            image = scaler.render(Decoded(frame, 0), Rendering(), sampling)
            assert (image.shape[:2], image.dtype) == ((36, 64), np.uint8)
            assert image.std() > 1, tags


def test_ycgco_is_converted():
    matrix = np.array([[1, 2, 1], [-1, 2, -1], [2, 0, -2]]) / 4
    assert shows(read(tagged(IMAGE / 255 @ matrix.T, colorspace=8)).tracks[0].images[0], IMAGE)


def test_ictcp_is_converted():
    lms = nits(IMAGE) @ np.array([[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]]).T / 4096
    mix = np.array([[2048, 2048, 0], [6610, -13613, 7003], [17933, -17390, -543]]) / 4096
    data = tagged(pq(lms) @ mix.T, colorspace=14, color_trc=PQ, color_primaries=9)
    assert shows(read(data).tracks[0].images[0], IMAGE)


@pytest.mark.parametrize("transfer", [PQ, HLG])
def test_hdr_up_to_reference_white_is_shown_unchanged(transfer):
    assert np.abs(read(hdr(transfer)).tracks[0].images[0].astype(int) - IMAGE).mean() < 2


@pytest.mark.parametrize("transfer", [PQ, HLG])
def test_bright_hdr_is_close_to_ffmpeg_s_picture_which_older_stores_hold(transfer, tmp_path):
    (path := tmp_path / "a.mp4").write_bytes(data := hdr(transfer, 600))
    with av.open(path) as container:
        to_sdr = {"dst_color_trc": 1, "dst_color_primaries": 1, "threads": 1}
        frame = VideoReformatter().reformat(next(container.decode()), format="rgb24", **to_sdr)
    assert shows(read(data).tracks[0].images[0], frame.to_ndarray())

import numpy as np
import pytest
from clips import scene
from PIL import Image, ImageDraw, ImageFilter

from vidmod_plugins.pyav.transparency import View, flatten, new_views

PHOTO, OTHER = scene(1, 1)[0], scene(2, 1)[0]
WIDTH, HEIGHT = SIZE = PHOTO.size


def rgba(colour, alpha):
    image = Image.new("RGB", SIZE, colour) if isinstance(colour, str) else colour.convert("RGB")
    image.putalpha(alpha)
    return np.asarray(image)


def mask(shape, box, ground=0, **options):
    image = Image.new("L", SIZE, ground)
    getattr(ImageDraw.Draw(image), shape)(box, **options)
    return image


def on_white_and_on_black(light, dark):
    light, dark = 128 + np.asarray(light.convert("L")) // 2, np.asarray(dark.convert("L")) // 2
    alpha = 255 - (light - dark)
    return np.dstack([(dark * 255.0 / np.maximum(alpha, 1)).astype(np.uint8)] * 3 + [alpha])


LINES = mask("ellipse", (60, 20, 300, 200), outline=255, width=2)
ROUNDED = mask("rounded_rectangle", (0, 0, WIDTH, HEIGHT), radius=HEIGHT // 5, fill=255)
DISC = mask("ellipse", (100, 20, 280, 200), fill=255)
STICKER = Image.composite(PHOTO, Image.new("RGB", SIZE, "green"), DISC)
CASES = {
    "opaque": (rgba(PHOTO, 255), []),
    "rounded corners": (rgba(PHOTO, ROUNDED), []),
    "evenly half transparent": (rgba(PHOTO, 160), []),
    "black lines": (rgba("black", LINES), []),
    "drawn in alpha, in black": (rgba("black", PHOTO.convert("L")), []),
    "white lines": (rgba("white", LINES), [View.ON_BLACK]),
    "drawn in alpha, in white": (rgba("white", PHOTO.convert("L")), [View.ON_BLACK]),
    "sticker": (rgba(STICKER, DISC.filter(ImageFilter.GaussianBlur(0.5))), [View.ON_BLACK]),
    "wholly transparent": (rgba(PHOTO, 0), [View.WITHOUT_ALPHA]),
    "photo under a sticker": (rgba(PHOTO, DISC), [View.ON_BLACK, View.WITHOUT_ALPHA]),
}


@pytest.mark.parametrize("name", CASES)
def test_further_views_are_those_that_show_something_new(name):
    image, expected = CASES[name]
    assert new_views(image) == expected
    assert new_views(image, [View.ON_WHITE, *expected]) == []


def test_video_that_is_shown_without_alpha_gains_the_view_that_shows_its_drawing():
    drawn = rgba("white", PHOTO.convert("L"))
    assert new_views(drawn, [View.WITHOUT_ALPHA]) == [View.ON_BLACK]


def test_one_picture_on_white_and_another_on_black():
    both = on_white_and_on_black(PHOTO, OTHER)
    assert View.ON_BLACK in new_views(both)
    for view, image, floor in (View.ON_WHITE, PHOTO, 128), (View.ON_BLACK, OTHER, 0):
        expected = floor + np.asarray(image.convert("L")) / 2
        assert np.abs(flatten(both, view)[..., 0] - expected).max() < 3

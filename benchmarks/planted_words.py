"""Making clips in which codes, lines of text and spoken phrases appear at known moments."""

import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, cycle, islice, product
from pathlib import Path
from random import Random

import av
import numpy as np
import zxingcpp
from PIL import Image, ImageDraw, ImageFont, ImageOps

from vidmod_core import Array

SIZE, FPS, CLIP_SECONDS = (1280, 720), 30, 8
CODE_PIXELS, CODE_TILTS = (50, 62, 75, 110, 200), (0, 10, 25, 45)  # of a code with 25 modules
LINE_PIXELS, LINE_TILTS = (12, 16, 24, 36), (0, 10, 25, 45, 90)  # the size of the font
RATE_HZ, SOUND_SECONDS, PHRASES_APART_SECONDS = 16_000, 60, 9
VOICES = "slt", "rms", "awb"
BACKGROUND_DECIBELS = (30, 15, 5)  # below the voice
_LEADS = (
    "Visit our channel today and you can get",
    "My cousin told me where to find",
    "Nobody else will offer you",
    "Send a message if you want",
    "This is the last chance to have",
)
_FIRST_WORDS = "free cheap secret instant hidden golden private lucky magic double stolen easy"
_LAST_WORDS = "coins pills bonus tickets credit followers jackpot crypto money passwords lottery"


@dataclass(frozen=True)
class Planted:
    reader: str  # the name of the labeller that should find it
    file: str
    words: str
    start: float
    end: float
    size: int  # in pixels, or for speech in decibels above the background
    tilt: int = 0  # in degrees


def phrases(rng: Random) -> Iterator[str]:
    """Phrases that all differ."""
    every = [" ".join(pair) for pair in product(_FIRST_WORDS.split(), _LAST_WORDS.split())]
    yield from rng.sample(every, len(every))
    raise SystemExit(f"there are only {len(every)} phrases. Use fewer clips.")


def plant_pictures(clips: Sequence[Path], fonts: Sequence[Path], folder: Path) -> list[Planted]:
    """Every other second of each clip shows two codes and two lines, for one second."""
    rng, planted = Random(0), []
    texts, numbers = phrases(rng), count(100)
    codes, lines = cycle(product(CODE_PIXELS, CODE_TILTS)), cycle(product(LINE_PIXELS, LINE_TILTS))
    for clip in clips:
        path, stickers = folder / f"{clip.stem}.mp4", []
        for slot in range(0, CLIP_SECONDS, 2):
            for turn, quarter in enumerate(rng.sample(range(4), 4)):
                start = slot + rng.randrange(FPS) / FPS
                if turn % 2:
                    reader, words, (size, tilt) = "screen", next(texts), next(lines)
                    drawn = _line(words, size, fonts, rng)
                else:
                    reader, words, (size, tilt) = "codes", f"a{next(numbers)}.example", next(codes)
                    drawn = _code(f"https://{words}/win", size, rng)
                drawn = drawn.rotate(rng.choice((-1, 1)) * tilt, Image.Resampling.BICUBIC, True)
                stickers.append((start, drawn, _place(drawn, quarter, rng)))
                planted.append(Planted(reader, path.name, words, start, start + 1, size, tilt))
        _save_video(clip, stickers, path)
    return planted


def plant_speech(backgrounds: Sequence[Path], folder: Path) -> list[Planted]:
    """Sentences over music or ambience. They are spoken by FFmpeg's `flite` filter."""
    rng, planted, leads = Random(0), [], cycle(_LEADS)
    texts, manners = phrases(rng), cycle(product(VOICES, BACKGROUND_DECIBELS))
    for background in backgrounds:
        path = folder / f"{background.stem}.m4a"
        bed = np.resize(_samples("-i", str(background)), SOUND_SECONDS * RATE_HZ)
        mix = 0.02 * bed / bed.std()
        for slot in range(1, SOUND_SECONDS - PHRASES_APART_SECONDS, PHRASES_APART_SECONDS):
            words, (voice, decibels) = next(texts), next(manners)
            lead = next(leads)
            said = _spoken(f"{lead} {words}", voice)
            first = round((slot + rng.uniform(0, 4)) * RATE_HZ)
            mix[first : first + len(said)] += 0.02 * 10 ** (decibels / 20) * said / said.std()
            times = (first + len(_spoken(lead, voice))) / RATE_HZ, (first + len(said)) / RATE_HZ
            planted.append(Planted("speech", path.name, words, *times, decibels))
        raw = ["-f", "f32le", "-ar", str(RATE_HZ), "-i", "-"]
        _ffmpeg(*raw, "-y", str(path), given=(0.9 * mix / abs(mix).max()).tobytes())
    return planted


def _code(text: str, pixels: int, rng: Random) -> Image.Image:
    """One in four is inverted, and one in four mirrored."""
    code = zxingcpp.create_barcode(text, zxingcpp.BarcodeFormat.QRCode, ec_level="L")
    modules = Image.fromarray(np.array(code.to_image(scale=12, add_quiet_zones=False)))
    framed = ImageOps.expand(modules, 24, 255)
    side = round(pixels * framed.width / modules.width)
    changed = rng.choice([framed, framed, ImageOps.invert(framed), ImageOps.mirror(framed)])
    return changed.resize((side, side), Image.Resampling.LANCZOS).convert("RGBA")


def _line(words: str, pixels: int, fonts: Sequence[Path], rng: Random) -> Image.Image:
    """It is outlined, as subtitles are, or lies on a plate."""
    font = (
        ImageFont.truetype(rng.choice(fonts), pixels) if fonts else ImageFont.load_default(pixels)
    )
    text = rng.choice([str.upper, str.title, str.lower])(words)
    ink, behind = rng.choice([("white", "black"), ("yellow", "black"), ("black", "white")])
    has_plate = rng.random() < 0.4
    size = round(font.getlength(text)) + pixels, 3 * pixels // 2
    drawn = Image.new("RGBA", size, behind if has_plate else 0)
    middle, outline, pen = (size[0] / 2, size[1] / 2), max(1, pixels // 14), ImageDraw.Draw(drawn)
    pen.text(middle, text, ink, font, "mm", stroke_width=outline, stroke_fill=behind)
    return drawn


def _place(drawn: Image.Image, quarter: int, rng: Random) -> tuple[int, int]:
    left, top = (
        min(whole - own, half * whole // 2 + rng.randint(0, max(0, whole // 2 - own)))
        for whole, own, half in zip(SIZE, drawn.size, divmod(quarter, 2), strict=True)
    )
    return left, top


def _save_video(
    clip: Path, stickers: Sequence[tuple[float, Image.Image, tuple[int, int]]], path: Path
) -> None:
    """The clip is looped and stretched to `SIZE`, and compressed about as a platform would."""
    with av.open(clip) as source:
        footage = list(islice(source.decode(video=0), CLIP_SECONDS * FPS))
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", FPS, {"crf": "28", "preset": "veryfast"})
        stream.width, stream.height = SIZE
        for number, frame in enumerate(islice(cycle(footage), CLIP_SECONDS * FPS)):
            picture = Image.fromarray(
                frame.to_ndarray(width=SIZE[0], height=SIZE[1], format="rgb24")
            )
            for start, drawn, place in stickers:
                if 0 <= number - round(start * FPS) < FPS:
                    picture.paste(drawn, place, drawn)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")))
        container.mux(stream.encode())


def _spoken(sentence: str, voice: str) -> Array:
    samples = _samples("-f", "lavfi", "-i", f"flite=text='{sentence}':voice={voice}")
    loud = np.flatnonzero(abs(samples) > 0.02)
    return samples[loud[0] : loud[-1]]


def _samples(*source: str) -> Array:
    return np.frombuffer(
        _ffmpeg(*source, "-f", "f32le", "-ac", "1", "-ar", str(RATE_HZ), "-"), "f4"
    )


def _ffmpeg(*arguments: str, given: bytes = b"") -> bytes:
    command = ["ffmpeg", "-v", "error", *arguments]
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout

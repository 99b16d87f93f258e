"""Reading HEIC with libheif and AVIF with Pillow. Both are HEIF files (ISO/IEC 23008-12).

Such a file may hold several pictures and a sequence, while each library reads only some of these.
So a library is given a copy of the file that names one picture as primary and has no sequence.
"""

import io
from collections.abc import Iterator
from functools import partial
from itertools import islice
from struct import calcsize, iter_unpack, unpack_from
from typing import BinaryIO

from PIL import Image

from vidmod_core import MediaError
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.animations import pillow_reels
from vidmod_plugins.pyav.boxes import Box, boxes, track_kinds
from vidmod_plugins.pyav.motion import motion_clips
from vidmod_plugins.pyav.reels import Clip, Frame, Reel, check_size, still

_PICTURE_KINDS = b"hvc1 av01 avc1 vvc1 jpeg j2k1 unci grid iden iovl".split()
_FIRST_BOXES = 16  # among which a picture's index is sought; a video may have millions


def is_heif(file: BinaryIO) -> bool:
    first = list(islice(boxes(file), _FIRST_BOXES))
    if not first or first[0].kind != b"ftyp":
        return False
    file.seek(first[0].body_start)
    return file.read(4) == b"avis" or any(map(_is_index, first))


def heif_contents(data: bytes, options: PyAVOptions) -> Iterator[Reel | Clip]:
    top = list(boxes(io.BytesIO(data)))
    indexes = list(filter(_is_index, top))
    movies = [box for box in top if box.kind == b"moov"]
    for index in indexes:  # the sizes before cropping, which are what is decoded
        for extent in index.find(b"iprp", b"ipco", b"ispe"):
            check_size(unpack_from(">2I", extent.body(), 4), options)
    if movies or top[0].body()[:4] in (b"avis", b"msf1", b"hevc"):
        yield from _sequences(data, top, options)
    for index in indexes[:1]:
        kinds = {item: kind for item, kind, _ in _items(index)}
        is_avif = b"av01" in kinds.values() and b"hvc1" not in kinds.values()
        # libheif would pass over a primary picture that is also another's thumbnail.
        thumbnails = [box for box in _references(index) if box.kind == b"thmb"]
        stills = _without(data, movies + thumbnails)
        for item in _shown_items(index, kinds):
            alone = _with_primary(stills, index, item)
            if is_avif:
                yield partial(_avif_still, _branded(alone, top[0], b"avif"), options)
            else:
                yield partial(_heic_still, _branded(alone, top[0], b"heic"), options)
    own = [box.end for box in top if box.kind in (b"ftyp", b"meta", b"moov", b"mdat")]
    if max(own) > len(data):  # libheif leaves the missing tiles blank, and says nothing
        raise MediaError("the picture is cut short. Get a complete copy.")
    yield from motion_clips(data, max(own))


def _is_index(box: Box) -> bool:
    """Whether this is the box that lists the file's pictures."""
    return box.kind == b"meta" and any(h.body()[8:12] == b"pict" for h in box.find(b"hdlr"))


def _sequences(data: bytes, top: list[Box], options: PyAVOptions) -> Iterator[Reel | Clip]:
    """Pillow joins an AVIF sequence with its alpha, but it reads only the first."""
    kinds = [kind for box in top if box.kind == b"moov" for kind in track_kinds(box)]
    is_avif = b"avis" in top[0].body()
    if is_avif:
        yield from pillow_reels(io.BytesIO(_branded(data, top[0], b"avis")), "AVIF", options)
    if not is_avif or kinds.count(b"pict") + kinds.count(b"vide") > 1:
        yield Clip(io.BytesIO(_without(data, list(filter(_is_index, top)))))


def _items(index: Box) -> Iterator[tuple[int, bytes, bool]]:
    """Each item's number, its kind, and whether it is hidden."""
    for table in index.find(b"iinf"):
        for entry in table.children(8 if table.body()[0] else 6):
            body = entry.body()
            item, _, kind = unpack_from(">IH4s" if body[0] > 2 else ">HH4s", body, 4)
            yield item, kind, bool(body[3] & 1)


def _references(index: Box) -> list[Box]:
    return [reference for table in index.find(b"iref") for reference in table.children(4)]


def _shown_items(index: Box, kinds: dict[int, bytes]) -> list[int]:
    """The primary picture, then the others that are not tiles, thumbnails, alpha or maps."""
    parts = set()
    number = "I" if any(table.body()[0] for table in index.find(b"iref")) else "H"
    for reference in _references(index):
        body, header = reference.body(), f">{number}H"
        source, _ = unpack_from(header, body)
        targets = [item for (item,) in iter_unpack(f">{number}", body[calcsize(header) :])]
        if reference.kind in (b"thmb", b"auxl"):
            parts.add(source)
        elif reference.kind == b"dimg" and kinds.get(source) == b"grid":
            parts.update(targets)
        elif reference.kind == b"dimg" and kinds.get(source) == b"tmap":
            parts.update(targets[1:])  # the gain map, which follows the picture
    primary = [int.from_bytes(box.body()[4:]) for box in index.find(b"pitm")][:1]
    others = [
        item
        for item, kind, is_hidden in _items(index)
        if kind in _PICTURE_KINDS and not is_hidden and item not in parts and item not in primary
    ]
    return primary + others


def _replaced(data: bytes, start: int, new: bytes) -> bytes:
    return b"".join((memoryview(data)[:start], new, memoryview(data)[start + len(new) :]))


def _without(data: bytes, unwanted: list[Box]) -> bytes:
    """The boxes are marked as padding, so that every offset in the file stays right."""
    changed = bytearray(data)
    for box in unwanted:
        changed[box.start + 4 : box.start + 8] = b"free"
    return bytes(changed)


def _with_primary(data: bytes, index: Box, item: int) -> bytes:
    for box in index.find(b"pitm"):
        return _replaced(data, box.body_start + 4, item.to_bytes(len(box.body()) - 4))
    raise ValueError("it names no primary picture")


def _branded(data: bytes, file_type: Box, brand: bytes) -> bytes:
    """Libraries go by the brands to choose between the sequence and the primary picture."""
    length = len(file_type.body())
    brands = brand + bytes(4) + (brand + b"mif1") * (length // 8)
    return _replaced(data, file_type.body_start, brands[:length])


def _avif_still(data: bytes, options: PyAVOptions) -> Iterator[Frame]:
    return still(Image.open(io.BytesIO(data), formats=["AVIF"]), options)


def _heic_still(data: bytes, options: PyAVOptions) -> Iterator[Frame]:
    import pillow_heif  # only now, since most uploads do not need it

    pictures = pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=True)
    if not len(pictures) or not pictures.info["primary"]:
        raise ValueError("one of its pictures cannot be decoded")
    check_size(pictures.size, options)
    image = pictures.to_pillow()
    image.info.clear()  # libheif has turned it already, so its Exif must not turn it again
    return still(image, options)

"""How much of an inverted index a search reads."""

LISTS = 128  # Each segment's inverted index has this many lists.
_FEWEST_PROBED = 32  # In 100 hours of video, this found every copy that a full scan found.


def probing(vectors: int) -> dict[str, int]:
    """Choose how many lists to read in a search for this many vectors.

    A search for a few vectors reads every list. That is cheap, and a text needs it, because a
    text's vector is far from the centre of every list.
    """
    return {"nprobe": max(_FEWEST_PROBED, min(LISTS, 4 * LISTS // vectors))}

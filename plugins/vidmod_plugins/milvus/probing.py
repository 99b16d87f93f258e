"""How much of an inverted index a search reads."""

LISTS = 128  # in each segment
_FEWEST_PROBED = 32  # found every copy that a full scan did, among 100 hours


def probing(vectors: int) -> dict[str, int]:
    """A few vectors read every list: that is cheap, and a text is far from any list's centre."""
    return {"nprobe": max(_FEWEST_PROBED, min(LISTS, 4 * LISTS // vectors))}

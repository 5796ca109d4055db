"""Fitting what other experts wrote into one expert's context."""

from collections.abc import Sequence

BYTES_A_TOKEN = 3
"""Prose has about four. Where text is denser still, the model refuses it, and it is cut further."""
GAP = "\n[...]\n"


def tokens_in(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // BYTES_A_TOKEN)


def fit_texts(texts: Sequence[str], room: int) -> list[str]:
    """At most `room` tokens in all. Short texts stay whole, and the long ones share the rest equally."""
    fitted = list(texts)
    for done, index in enumerate(sorted(range(len(texts)), key=lambda index: tokens_in(texts[index]))):
        fitted[index] = _shorten(texts[index], max(room, 0) // (len(texts) - done))
        room -= tokens_in(fitted[index])
    return fitted


def _shorten(text: str, tokens: int) -> str:
    """The middle goes: an analysis ends with its conclusion."""
    if tokens_in(text) <= tokens:
        return text
    whole, kept = text.encode(errors="replace"), tokens * BYTES_A_TOKEN - len(GAP)
    if kept < 3:
        return ""
    return whole[: kept // 3].decode(errors="ignore") + GAP + whole[kept // 3 - kept :].decode(errors="ignore")

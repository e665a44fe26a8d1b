import re
import unicodedata


def fold(text: str) -> str:
    """A token or label without space, space markers and case: equal results mean the same word."""
    return unicodedata.normalize("NFC", re.sub(r"^[\sĠĊ▁]+|[\sĠĊ▁]+$", "", text)).casefold()

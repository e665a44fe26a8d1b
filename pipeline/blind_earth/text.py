"""Text to show: made safe if it is from a file or a server, and with the right plural."""

import re
import unicodedata

# What XML forbids, what terminals obey, and what reverses the rest of a line.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """With a mark in place of each control character. Tabs and line breaks stay."""
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def counted(count: int, noun: str) -> str:
    """As in "1 request" and "1,024 requests"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    for size, unit in ((86400, "days"), (3600, "hours"), (60, "minutes")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(2, seconds):.0f} seconds"


def slug(text: str) -> str:
    """A readable piece of a file name."""
    words = re.sub(r"[^\w.]+", "-", unicodedata.normalize("NFC", text).lower())
    return re.sub(r"\.{2,}", ".", words).strip("-.")

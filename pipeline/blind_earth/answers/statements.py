"""What the readers of numbers and of positions share. A wrong reading is worse than none."""

import re
import unicodedata

LONGEST = 1000
"""A longer reply is no plain answer, and is not read. That also bounds the work."""
OTHER_SCRIPT = r"[^\W\d_\x00-\u024f\u1e00-\u1eff]"
"""A letter that is not Latin, and so may be of a word for a sign."""

_FINISHED = re.compile(rf".{{0,{LONGEST}}}(?:[.!][*_\"')]*(?=\s+[^\sa-z\d])|[。\n])", re.S)
_SIGNS = str.maketrans("º˚‐‑‒–’‘′“”″×·", "°°----'''\"\"\"xx")
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
_LOWERED = str.maketrans(_RAISED, "0123456789-")
_MARKUP = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"(?<=\d)(?:[\u00a0\u2009\u202f]|\\,)(?=\d{3}(?!\d))|\{,\}(?=\d{3}(?!\d))", ","),
        (r"\{([,.])\}", r"\1"),
        (r"[\u00ad\u200b\u2060\ufeff]", ""),
        (r"(?:−|&minus;) ?", "-"),
        (r"\^\{?\\circ\}?|\\degree|&deg;", "°"),
        (r"\^\{(-?\d+)\}", r"^\1"),
        (r"\\times|\\cdot|(?<=\d) ?\* ?(?=10\^)", "x"),
        (r"\\approx|\\sim|[≈∼]", "~"),
        (r"\\(?:text\w*|math\w+)\{([^{}]*)\}", r"\1"),
        (r"\\boxed\{([^{}]*)\}", r" \1 "),
        (r"\\(?=%)", ""),
        (r"\$\$?([^$]+)\$\$?(?!\d)", r" \1 "),
        (r"\\[ ,;!()\[\]]|</?[A-Za-z][\w:]{0,40}>|<\|\w{1,40}\|>|```\w*\n", " "),
        (r"(?<=\d)[*`_]+(?=\d)", ";"),
        (r"[*`]", ""),
        (r"(?m)^ *[#>]+ (?=\D)|[^\S\n]|_", " "),
        (r" +", " "),
    )
]
_DENIAL = re.compile(
    r"\?|n't\b|\b(?:not?|never|neither|nor|cannot|unable|impossible|unknown|unsure|unclear"
    r"|depend\w*|if|unless|either|wrong|incorrect|wait|oops|example|between)\b",
    re.I,
)
_CONCESSION = re.compile(r"^\D*\b(?:but|however)\b", re.I)


def ends_mid_answer(cut: str) -> bool:
    """Whether a reply that was cut off has no whole sentence, or a number after its last one."""
    found = _FINISHED.match(cut := cut.lstrip())
    return not found or bool(re.search(r"\d", cut[found.end() :]))


def without_markup(text: str) -> str:
    """Less Markdown, LaTeX and tags, and with one sign for each that has several."""
    # Unicode's plain forms would make 106 of 10⁶, and 11⁄2 of 1½.
    text = re.sub(f"[{_RAISED}]+", lambda found: "^" + found[0].translate(_LOWERED), text)
    text = re.sub(r"(?=[¼-¾⅐-⅞])", "+", text).translate(_SIGNS)
    for pattern, plain in _MARKUP:
        text = pattern.sub(plain, text)
    return unicodedata.normalize("NFKC", text).strip()


def is_denied(said: str) -> bool:
    """Whether it denies, asks or supposes. "I cannot be sure, but it is 5" does give an answer."""
    return bool(_DENIAL.search(_CONCESSION.sub("", said)))

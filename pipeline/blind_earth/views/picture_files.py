"""Drawing pictures into PNG files, which say what they show, so that nothing is drawn twice."""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image, ImageFile
from PIL.PngImagePlugin import PngInfo

from blind_earth._version import __version__
from blind_earth.atlas.own_files import free_path, writing
from blind_earth.progress import Progress
from blind_earth.system.digests import digest

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHOWS, COASTLINE, _STRIPS = "Blind Earth digest", "Blind Earth coastline", "Blind Earth strips"
_LAYOUT = 4
"""Raise it when pictures are to be drawn again although their maps are unchanged."""
_MOST_PROCESSES, _PICTURES_PER_PROCESS = 8, 16
"""A process takes as long to start as about so many pictures do to draw."""
# Pillow's thread waits for the GIL after each block, and a sheet has 50 of the usual size.
ImageFile.MAXBLOCK = max(ImageFile.MAXBLOCK, 1 << 22)

Strips = list[tuple[object, Callable[[], "Figure"]]]
"""A picture's parts from top to bottom: all that each shows, and how to draw it."""
_Drawn = dict[str, Image.Image]
"""Strips, by the digests of what they show."""


@dataclass(frozen=True)
class Job:
    path: Path
    strips: Callable[[], Strips]
    texts: dict[str, str]


def digest_of(facts: object, coastline: object) -> str:
    return digest([__version__, _LAYOUT, coastline, facts])


def texts_of(path: Path, verify: bool = True) -> dict[Any, Any]:
    """What a PNG says of itself: nothing, if it is missing or is found damaged."""
    try:
        with Image.open(path, formats=["PNG"]) as picture:
            if verify:
                picture.verify()
            return {"size": picture.size, **picture.info}
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return {}


def save_picture(path: Path, figure: Figure) -> Path:
    _save(path := free_path(path), [_rendered(figure)], {})
    return path


@contextmanager
def drawn_meanwhile(jobs: Sequence[Job], letters: set[str], progress: Progress) -> Iterator[None]:
    """All are saved once the block has ended. `letters` gets those that no font has."""
    tell = partial(progress.through, total=len(jobs), what="Drawing pictures")
    if (processes := min(_MOST_PROCESSES, len(jobs) // _PICTURES_PER_PROCESS)) > 1:
        from joblib import Parallel, cpu_count, delayed

        # matplotlib draws in one thread only.
        pool = Parallel(min(cpu_count(), processes), max_nbytes=None, return_as="generator")
        done = pool(map(delayed(draw_and_save), jobs))
        try:
            yield
        except Exception:
            list(tell(done))
            raise
        except BaseException as interrupt:
            # So that joblib ends its work, and raises this again.
            done.throw(interrupt)
        letters.update(*tell(done))
        return
    with ThreadPoolExecutor(1) as files:
        earlier, saved = [files.submit(_strips_in, job.path) for job in jobs], []
        for job in tell(jobs):
            parts, texts, lacking = _draw(job, earlier.pop(0).result)
            saved.append(files.submit(_save, job.path, parts, texts))
            letters |= lacking
        yield
        for one in saved:
            one.result()


def draw_and_save(job: Job) -> set[str]:
    """Returns the letters that no font has."""
    earlier = _strips_in(job.path)
    parts, texts, lacking = _draw(job, lambda: earlier)
    _save(job.path, parts, texts)
    return lacking


def _draw(
    job: Job, earlier: Callable[[], _Drawn]
) -> tuple[list[Image.Image], dict[str, str], set[str]]:
    from blind_earth.views.figures.fonts import missing_letters

    parts, keys, lacking = [], [], set[str]()
    for facts, draw in job.strips():
        key = digest_of(facts, job.texts[COASTLINE])[:16]
        if (part := earlier().get(key)) is None:
            lacking |= missing_letters(figure := draw())
            part = _rendered(figure)
        parts.append(part)
        keys.append((key, part.height))
    # A picture that lacks letters is tried again, in case a font was installed since.
    more = {SHOWS: ""} if lacking else {_STRIPS: json.dumps(keys)} if len(keys) > 1 else {}
    return parts, job.texts | more, lacking


def _rendered(figure: Figure) -> Image.Image:
    from blind_earth.views.figures.style import render

    return Image.fromarray(render(figure))


def _strips_in(path: Path) -> _Drawn:
    if not (listed := texts_of(path).get(_STRIPS)):
        return {}
    keys, heights = zip(*json.loads(listed), strict=True)
    with Image.open(path, formats=["PNG"]) as picture:
        return {
            key: picture.crop((0, bottom - height, picture.width, bottom))
            for key, height, bottom in zip(keys, heights, accumulate(heights), strict=True)
        }


def _save(path: Path, parts: Sequence[Image.Image], texts: dict[str, str]) -> None:
    """Not by `savefig`, which keeps an alpha channel."""
    from blind_earth.views.figures.style import DPI

    *tops, height = accumulate((part.height for part in parts), initial=0)
    picture, info = Image.new("RGB", (parts[0].width, height)), PngInfo()
    for part, top in zip(parts, tops, strict=True):
        picture.paste(part, (0, top))
    for key, text in texts.items():
        info.add_text(key, text)
    with writing(path) as scratch:
        # Cells are runs of one colour, so this is both the quickest and the smallest.
        picture.save(scratch, "PNG", pnginfo=info, dpi=(DPI, DPI), compress_type=zlib.Z_RLE)

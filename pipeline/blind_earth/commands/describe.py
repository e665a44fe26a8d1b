"""Writing what a paper needs to say of an atlas. The atlas is only read."""

import os
import re
from pathlib import Path

from blind_earth.analysis.score_rows import is_outdated, scores_now, stored_scores
from blind_earth.atlas import published
from blind_earth.atlas.maps import Map
from blind_earth.commands.lookup import find_atlas
from blind_earth.commands.outputs import NotOursError, output, remove_output
from blind_earth.errors import InputError
from blind_earth.paper.experiments import experiment_texts
from blind_earth.paper.methods import methods_text
from blind_earth.paper.references import references
from blind_earth.views.contents import in_report_order

_NO_OUT = "To use the answers of an atlas, name it with --out, as its path is private."


def describe(given: str | os.PathLike[str], folder: Path) -> tuple[list[Path], list[str]]:
    """Returns the files, and notes. One that was edited is refused once the others are written."""
    atlas = find_atlas(given)
    if not (maps := in_report_order(list(map(Map.open, atlas.map_paths())))):
        raise InputError(f"The atlas {given} has no maps yet. Draw or import one first.")
    rows = scores_now(stored_scores(atlas), {one.name: one for one in maps})
    scores = {row["name"]: row for row in rows if not is_outdated(row)}
    is_here = not published.is_download(atlas.root)
    way = _way(folder.resolve(), atlas.root.resolve()) if is_here else None
    needs = [_NO_OUT] * (is_here and not way)
    first, *others = experiment_texts(maps, way, needs)
    texts = {
        "methods.md": methods_text(maps, scores),
        "references.bib": references(maps, scores),
        "experiment.yaml": first,
        **{f"experiment-{at}.yaml": text for at, text in enumerate(others, 2)},
    }
    notes = [f"The experiment files do not say where the atlas is. {one}" for one in needs]
    refusals = []
    for name, text in texts.items():
        try:
            with output(folder / name) as scratch:
                scratch.write_text(text, encoding="utf-8")
        except NotOursError as error:
            refusals.append(str(error))
    for path in sorted(folder.glob("experiment-*.yaml")):
        is_surplus = re.fullmatch(r"experiment-\d+", path.stem) and path.name not in texts
        if is_surplus and not remove_output(path):
            notes.append(f"{path} is not of this atlas as it now is. It stays, as it is yours.")
    if refusals:
        others_too = ["The other files were written."] * (len(refusals) < len(texts))
        raise InputError(" ".join([*refusals, *others_too, *notes]))
    return [folder / name for name in texts], notes


def _way(folder: Path, atlas: Path) -> str | None:
    """From the folder to the atlas, unless it names a user's home or folders outside this one."""
    way, here, home = Path(os.path.relpath(atlas, folder)), Path.cwd(), Path.home().resolve()
    is_within = folder.is_relative_to(here) and atlas.is_relative_to(here)
    enters_home = atlas.is_relative_to(home) and not folder.is_relative_to(home)
    is_told = set(way.parts[:-1]) <= {".."} or (is_within and not enters_home)
    return way.as_posix() if is_told else None

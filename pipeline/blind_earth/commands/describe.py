"""Writing what a paper needs to say of an atlas. The atlas is only read."""

import os
from pathlib import Path

from blind_earth.analysis.score_rows import is_outdated, scores_now, stored_scores
from blind_earth.atlas import published
from blind_earth.atlas.maps import Map
from blind_earth.commands.lookup import find_atlas
from blind_earth.commands.outputs import output
from blind_earth.errors import InputError
from blind_earth.paper.experiments import experiment_texts
from blind_earth.paper.methods import methods_text
from blind_earth.paper.references import references
from blind_earth.views.contents import in_report_order


def describe(given: str | os.PathLike[str], folder: Path) -> list[Path]:
    atlas = find_atlas(given)
    if not (maps := in_report_order(list(map(Map.open, atlas.map_paths())))):
        raise InputError(f"The atlas {given} has no maps yet. Draw or import one first.")
    rows = scores_now(stored_scores(atlas), {one.name: one for one in maps})
    scores = {row["name"]: row for row in rows if not is_outdated(row)}
    first, *others = experiment_texts(
        maps, None if published.is_download(atlas.root) else _way(folder, atlas.root)
    )
    texts = {
        "methods.md": methods_text(maps, scores),
        "references.bib": references(maps, scores),
        "experiment.yaml": first,
        **{f"experiment-{at}.yaml": text for at, text in enumerate(others, 2)},
    }
    for name, text in texts.items():
        with output(folder / name) as scratch:
            scratch.write_text(text, encoding="utf-8")
    return [folder / name for name in texts]


def _way(folder: Path, atlas: Path) -> str | None:
    """From the folder to the atlas, unless that would tell more of a path than the atlas's name."""
    way = Path(os.path.relpath(atlas.resolve(), folder.resolve()))
    return way.as_posix() if set(way.parts[:-1]) <= {".."} else None

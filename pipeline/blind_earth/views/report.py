"""Making an atlas ready to open: its pictures, gallery and QGIS project."""

from dataclasses import dataclass
from pathlib import Path

from blind_earth.analysis.updating import update_results
from blind_earth.atlas.folder import Atlas
from blind_earth.progress import Progress
from blind_earth.spec.series import AXIS_NOUNS
from blind_earth.views.contents import read_contents
from blind_earth.views.gallery.page import write_gallery
from blind_earth.views.pictures import (
    charts,
    had_coastline,
    series_charts,
    sheet_path,
    sheet_views,
    writing_pictures,
)
from blind_earth.views.qgis.project import write_project
from blind_earth.views.qgis.styles import write_styles


@dataclass(frozen=True)
class Report:
    gallery: Path
    project: Path
    """index.html and atlas.qgz, unless the user's own files are there."""
    sheet: Path | None
    """The contact sheet: the stretched one if all maps look blank, and none without maps."""
    drawn: tuple[Path, ...]
    """The pictures that were new or had changed."""
    warnings: tuple[str, ...]

    @property
    def paths(self) -> dict[str, Path]:
        """What to open, by what it is."""
        sheet = {"Contact sheet": self.sheet} if self.sheet else {}
        return {"Gallery": self.gallery, "QGIS project": self.project, **sheet}


def build_report(
    atlas: Atlas, *, coastline: bool | None = None, progress: Progress | None = None
) -> Report:
    """Bring every view up to date with the atlas's maps, which are only read. Hold its lock.

    `coastline` says whether the pictures have one. Unset keeps the last choice: at first, no.
    """
    update_results(atlas)
    contents = read_contents(atlas)
    if coastline is None:
        coastline = had_coastline(atlas)
    shown = {
        path: f"{lines[0].group}, by {AXIS_NOUNS[lines[0].against]}"
        for path, lines in series_charts(atlas, contents).items()
    }
    for path in charts(atlas):
        shown[path] = " / ".join(path.relative_to(atlas.analysis).with_suffix("").parts)
    warnings: list[str] = []
    with writing_pictures(atlas, contents, coastline, progress or Progress(), warnings) as drawn:
        gallery, left_out = write_gallery(atlas, contents, shown)
        # Last, as these are the files that QGIS may hold locked.
        write_styles(contents.maps + contents.layers)
        project = write_project(atlas, contents)
    advice = f" To add a map to yours, drag its file NAME.qlr from {atlas.maps} into it."
    warnings += left_out + [
        f"{usual} has changes of your own, so it is kept. The new {what} is {path}.{more}"
        for what, usual, path, more in (
            ("gallery", atlas.gallery, gallery, ""),
            ("project", atlas.project, project, advice),
        )
        if path != usual
    ]
    sheet = sheet_path(atlas, sheet_views(contents)[0]) if contents.maps else None
    return Report(gallery, project, sheet, tuple(drawn), (*contents.warnings, *warnings))

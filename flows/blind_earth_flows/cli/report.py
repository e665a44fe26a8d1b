"""`blind-earth report`, and the refresh that other commands end with."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from blind_earth.atlas.folder import Atlas
from blind_earth_flows.console import complain, say


def run(
    atlas: Path = Path("atlas"),
    /,
    *,
    coastline: Annotated[bool | None, Parameter(negative="--no-coastline")] = None,
) -> None:
    """Rebuild an atlas's pictures, QGIS project and gallery. No map is changed or deleted.

    Args:
        atlas: The atlas's folder.
        coastline: Draw the true coastline on the pictures, or leave it off.
            The atlas remembers the choice.
    """
    refresh(Atlas.existing(atlas), coastline, say)


def refresh(
    atlas: Atlas, coastline: bool | None = None, write: Callable[[str], None] = complain
) -> None:
    """Rebuild the report. By default, stdout is left to the calling command's own result."""
    from blind_earth.views.report import build_report

    report = build_report(atlas, coastline=coastline)
    for warning in report.warnings:
        complain(f"Warning: {warning}")
    for what, path in report.paths.items():
        write(f"{what + ':':<15}{path}")

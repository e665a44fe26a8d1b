"""`blind-earth report`, and the refresh that other commands end with."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from blind_earth.atlas.folder import Atlas
from blind_earth_flows.console import complain, say

if TYPE_CHECKING:
    from blind_earth.views.report import Report


def run(
    atlas: Path = Path("atlas"),
    /,
    *,
    coastline: Annotated[bool | None, Parameter(negative="--no-coastline")] = None,
) -> None:
    """Rebuild an atlas's pictures, QGIS project and gallery. No map is changed or deleted.

    Parameters
    ----------
    atlas
        The atlas's folder.
    coastline
        Draw the true coastline on the pictures, or leave it off. The atlas remembers the choice.
    """
    from blind_earth.views.report import build_report

    tell(build_report(Atlas.existing(atlas), coastline=coastline), say)


def refresh(atlas: Atlas) -> None:
    """Rebuild the report, and leave stdout to the calling command's own result."""
    from blind_earth.views.report import build_report

    tell(build_report(atlas))


def tell(report: Report, write: Callable[[str], None] = complain) -> None:
    for warning in report.warnings:
        complain(f"Warning: {warning}")
    for what, path in report.paths.items():
        write(f"{what + ':':<15}{path}")

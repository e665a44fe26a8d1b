"""The one way in which a command writes to an atlas."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from blind_earth.atlas.drawn_maps import mend_maps
from blind_earth.atlas.folder import Atlas
from blind_earth.commands.lookup import USUAL_ATLAS
from blind_earth.execution.interrupts import unwinding_first
from blind_earth.progress import Progress, RunStage, directly
from blind_earth.sharing.syncing import Writing, synced
from blind_earth.spec.experiment import with_home


@dataclass(frozen=True)
class Target:
    """Where a command writes, and whom it tells."""

    out: Path | None = None
    """The atlas's folder, if the user has named one."""
    store: str | None = None
    report: bool = True
    progress: Progress = field(default_factory=Progress)
    run_stage: RunStage = directly

    @property
    def atlas(self) -> Atlas:
        return Atlas(with_home(self.out or USUAL_ATLAS))


@contextmanager
def writing(target: Target, create: bool = False) -> Iterator[Writing]:
    """Be the atlas's only writer: lock it, fetch its store, then refresh its views and save."""
    atlas, store, progress = target.atlas, target.store, target.progress
    if not (create or store):
        # Before the lock, which leaves files in its folder.
        Atlas.existing(atlas.root)
    in_step = synced(atlas, store, progress) if store else nullcontext(Writing())
    with unwinding_first(), atlas.lock(), ExitStack() as stack:
        # Before the store, whose fetch would migrate the ledger.
        mend_maps(atlas, progress)
        held = stack.enter_context(in_step)
        if not create:
            Atlas.existing(atlas.root)
        yield held
        if target.report:
            for what, path in refresh(target).items():
                progress.tell(f"{what + ':':<15}{path}")


def refresh(target: Target, coastline: bool | None = None) -> dict[str, Path]:
    """Rebuild the views, within `writing`. Returns what there is to open."""
    from blind_earth.views.report import build_report

    report = target.run_stage(
        build_report, target.atlas, coastline=coastline, progress=target.progress
    )
    for warning in report.warnings:
        target.progress.alarm(warning)
    return report.paths

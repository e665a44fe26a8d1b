"""What a run is given beside its command."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from prefect.runtime import deployment

from blind_earth.commands import manage
from blind_earth.commands.writing import Target
from blind_earth.errors import InputError
from blind_earth.progress import Progress, RunStage
from blind_earth.spec.experiment import with_home
from blind_earth.system.paths import is_url
from blind_earth.text import counted


@dataclass(frozen=True)
class RunOptions:
    """Where a run works, and what it does before and after its command."""

    out: Path
    store: str | None
    site: str | None = None
    secrets: Sequence[str] | None = None

    def check(self) -> None:
        """Refuse what Prefect would delete with a deployed run's working directory."""
        if _is_doomed(self.out) and (not self.store or _is_doomed(self.store)):
            raise InputError(
                f"{self.store or self.out} lies in {Path.cwd()}, which Prefect deletes after the "
                "run. Give `out` as an absolute path, give a `store` elsewhere, or set the "
                "deployment's working directory."
            )
        if self.site and _is_doomed(self.site):
            raise InputError(
                f"{self.site} lies in {Path.cwd()}, which Prefect deletes after the run. Give "
                "`publish` as an absolute path, or as a URL."
            )

    def check_site(self) -> None:
        if self.site:
            manage.check_site(self.site, Target(self.out, self.store))

    def publish(self, progress: Progress, run_stage: RunStage) -> None:
        if self.site:
            target = Target(self.out, self.store, False, progress)
            count = run_stage(manage.publish, self.site, target)
            progress.tell(f"The site has {counted(count, 'map')}.")


def _is_doomed(place: str | Path) -> bool:
    if not deployment.id or is_url(str(place)):
        return False
    here, scratch = Path.cwd().resolve(), Path(tempfile.gettempdir()).resolve()
    is_scratch = any(p.parent == scratch and "prefect" in p.name for p in (here, *here.parents))
    return is_scratch and with_home(place).resolve().is_relative_to(here)

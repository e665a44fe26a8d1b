"""What `experts` and `probe` share: their flags, and the way into their flows."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from blind_earth_flows.cli.console import say
from blind_earth_flows.cli.flags import Flags

if TYPE_CHECKING:
    from blind_earth.inside import Findings


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class InsideFlags:
    layers: str | None = None
    """The layers, counted from 0, as in 0,4,10-12; all if not given."""
    at: Literal["answer", "coordinates"] = "answer"
    """Record at the answer's position, or average over the coordinates' tokens."""
    step: float | None = None
    """A cell's size in degrees; 2 if not given."""
    bbox: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """W,S,E,N; the globe if not given."""
    out: Path | None = None
    """The atlas folder; atlas if not given."""
    name: str | None = None
    """The map's file name."""
    edition: str | None = None
    """Look into this edition of the model."""
    truth: Path | None = None
    """Polygons to use in place of Natural Earth's land."""
    experiment: Path | None = None
    """A YAML experiment file with one question. Flags override it."""
    prompt: str | None = None
    """The prompt, with {coordinates}, or {lat} and {lon}."""
    system: str | None = None
    """A system prompt."""
    labels: str | None = None
    """The two answers, as A,B."""
    notation: str | None = None
    """hemisphere, signed, dms, words or longitude-first."""
    form: Literal["chat", "completion"] | None = None
    """Completion shows examples and needs no chat template."""
    device: str | None = None
    """cpu, cuda, cuda:N or mps."""
    dtype: Literal["float32", "bfloat16", "float16"] | None = None
    """The type of the weights."""
    adapter: str | None = None
    """A LoRA adapter: a repository or a folder."""
    trust_remote_code: bool = False
    """Let the model's repository run its own code."""
    workers: int | None = None
    """Worker processes to start; chosen to fit if not given."""
    scheduler: str | None = None
    """Use the Dask cluster at this address."""
    no_report: bool = False
    """Skip the pictures, QGIS project and gallery."""
    no_prefect: bool = False
    """Run without a Prefect flow, which starts some seconds sooner."""


def look(subject: Literal["experts", "probe"], model: str, flags: InsideFlags) -> Findings:
    from blind_earth import inside
    from blind_earth.atlas.folder import Atlas
    from blind_earth_flows import server
    from blind_earth_flows.cli.progress import TerminalProgress

    given = asdict(flags)
    layers, at = given.pop("layers"), given.pop("at")
    experiment, progress = Flags(**given).to_experiment([model]), TerminalProgress()
    if flags.no_prefect:
        stages = inside.probe if subject == "probe" else inside.experts
        return stages(experiment, layers, at, progress)
    with Atlas(experiment.out).lock():
        inside.prepare(experiment, layers, probing=subject == "probe")
        progress.tell("Starting the Prefect flow...")
        server.connect()
        from blind_earth_flows.inside import experts, probe
        from blind_earth_flows.tasks import called_by

        with called_by(progress):
            return (probe if subject == "probe" else experts)(experiment, layers, at)


def show(findings: Findings) -> None:
    say("\n".join(findings.summary) + "\n")
    for label, path in findings.paths.items():
        say(f"{label}: {path}")

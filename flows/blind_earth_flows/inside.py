"""The flows that look inside a local model."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from prefect.artifacts import create_table_artifact

from blind_earth.commands.inside import Findings, Subject, interpret
from blind_earth.models.protocol import RecordedAt
from blind_earth.spec.experiment import Experiment
from blind_earth_flows.run_options import RunOptions
from blind_earth_flows.tasks import Caller, atlas_flow, run_command, run_in_place_of

_ROWS_SHOWN = 100


@atlas_flow("experts")
def experts(
    experiment: Experiment, layers: str | None = None, at: RecordedAt = "answer"
) -> Findings:
    """Map a mixture-of-experts model's routing, and rank its experts by their tie to place.

    Args:
        experiment: One local model, one question and the grid.
        layers: Counted from 0, as in 0,4,10-12. All if not given.
        at: Record at the answer's position, or average over the coordinates' tokens.
    """
    return _interpret("experts", experiment, layers, at)


@atlas_flow("probe")
def probe(
    experiment: Experiment = Experiment(), layers: str | None = None, at: RecordedAt = "answer"
) -> Findings:
    """Probe each layer for land and water, beside random weights and the bare coordinates.

    Args:
        experiment: One local model, one question, the grid and the truth.
        layers: Counted from 0, as in 0,4,10-12. All if not given.
        at: Record at the answer's position, or average over the coordinates' tokens.
    """
    return _interpret("probe", experiment, layers, at)


def attend(
    caller: Caller,
    subject: Subject,
    experiment: Experiment,
    layers: str | None,
    at: RecordedAt,
    key_folders: Sequence[Path],
) -> None:
    """One of these flows, for the command line."""
    body = partial(_interpret, subject, experiment, layers, at, key_folders, caller)
    run_in_place_of(probe if subject == "probe" else experts, body, experiment, layers, at)


def _interpret(
    subject: Subject,
    experiment: Experiment,
    layers: str | None,
    at: RecordedAt,
    key_folders: Sequence[Path] = (),
    caller: Caller | None = None,
) -> Findings:
    options = RunOptions(experiment.out, experiment.store)
    work = partial(interpret, subject, experiment, layers, at, key_folders=key_folders)
    return run_command(work, options, partial(_make_artifact, subject), caller=caller)


def _make_artifact(subject: Subject, findings: Findings) -> None:
    description = "\n\n".join(line.strip() for line in findings.summary)
    create_table_artifact(findings.rows[:_ROWS_SHOWN], key=subject, description=description)

"""The flows that work on an atlas's maps, and ask no model."""

from functools import partial
from pathlib import Path

from blind_earth.commands import analyse
from blind_earth.commands.writing import Target
from blind_earth.scoring.rows import ScoreRow
from blind_earth.spec.experiment import AnalysisSettings
from blind_earth_flows.artifacts import measures_of, table_artifact
from blind_earth_flows.run_options import RunOptions
from blind_earth_flows.secret_blocks import Variable
from blind_earth_flows.tasks import atlas_flow, run_command


@atlas_flow("score")
def score(
    atlas: str = "atlas",
    analysis: AnalysisSettings = AnalysisSettings(score=True),
    report: bool = True,
    store: str | None = None,
    publish: str | None = None,
    secrets: list[Variable] | None = None,
) -> list[ScoreRow]:
    """Score every map of an atlas.

    Args:
        atlas: The atlas folder.
        analysis: Which truth to score against.
        report: Rebuild pictures, QGIS project and gallery afterwards.
        store: Where a private copy of the atlas lives, such as s3://BUCKET/FOLDER.
        publish: Where to publish the site afterwards: a folder, or s3://BUCKET/FOLDER.
        secrets: Variables to read from Secret blocks. OPENAI_API_KEY is in openai-api-key.
    """
    options = RunOptions(Path(atlas), store, publish, secrets)
    target = partial(Target, options.out, store, report)
    return run_command(
        lambda *run: analyse.score([], analysis, target(*run)).rows, options, _make_artifact
    )


@atlas_flow("report")
def report(
    atlas: str = "atlas",
    store: str | None = None,
    publish: str | None = None,
    secrets: list[Variable] | None = None,
) -> None:
    """Rebuild an atlas's pictures, QGIS project and gallery.

    Args:
        atlas: The atlas folder.
        store: Where a private copy of the atlas lives, such as s3://BUCKET/FOLDER.
        publish: Where to publish the site afterwards: a folder, or s3://BUCKET/FOLDER.
        secrets: Variables to read from Secret blocks. OPENAI_API_KEY is in openai-api-key.
    """
    options = RunOptions(Path(atlas), store, publish, secrets)
    target = partial(Target, options.out, store, True)
    run_command(lambda *run: analyse.report(target(*run)), options, lambda _: None)


def _make_artifact(rows: list[ScoreRow]) -> None:
    table = [
        {key: row[key] for key in ("rank", "name", "title")}
        | measures_of(row, more=True)
        | {key: row.get(key) for key in ("verdict_shape", "verdict_lean")}
        for row in rows
    ]
    table_artifact(table, "scores", "The scores of each map")

"""What `experts` or `probe` found in one model, as rasters and a table in a folder of its own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from blind_earth.analysis.score import facing
from blind_earth.analysis.truths import truth_source, usual_truth
from blind_earth.atlas import own_files
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.geotiff import write_raster
from blind_earth.atlas.maps import Map
from blind_earth.atlas.own_files import write_beside
from blind_earth.atlas.table_files import write_table
from blind_earth.atlas.tags import Tags
from blind_earth.errors import InputError
from blind_earth.grid import Grid, Mask, Values
from blind_earth.inside.activations import Activations
from blind_earth.inside.experts import Design, Ranking, rows_of
from blind_earth.inside.probes import ProbeResult, Study, best_layer
from blind_earth.kinds.interface.kind import AnswerKind
from blind_earth.scoring.layers import Legend
from blind_earth.scoring.sites import Sites
from blind_earth.scoring.truth import TruthSource
from blind_earth.spec.experiment import AnalysisSettings

FEATURED = 3
"""Of each sort: experts for each factor, and layers."""
_FOLLOWS = {
    "land_alone": "Land, beyond the writing",
    "hemisphere": "Hemisphere",
    "digits": "Digits",
}


@dataclass(frozen=True)
class StudyFolder:
    path: Path
    subject: str
    """experts or probe."""
    said: Map
    """The map that the model says."""
    at: str
    truth: TruthSource
    _written: list[Path] = field(default_factory=list)

    @classmethod
    def of(
        cls, atlas: Atlas, subject: str, said: Map, at: str, settings: AnalysisSettings
    ) -> StudyFolder:
        truth = truth_source(settings, [said.grid])
        words = [subject, said.name, *[at] * (at != "answer")]
        words += [truth.key] * (truth != TruthSource.land())
        return cls(atlas.analysis / "-".join(words), subject, said, at, truth)

    @property
    def grid(self) -> Grid:
        return cast("Grid", self.said.grid)

    @property
    def mask(self) -> Mask:
        return truth_mask(self.truth, self.said.answer_kind, self.grid)

    @property
    def table(self) -> Path:
        return own_files.found_path(self.path / f"{self.subject}.csv")

    def write(self, name: str, bands: dict[str, Values], **tags: Any) -> Path:
        """Write a raster from values in the order of the cells."""
        path, said = self.path / f"{name}.tif", self.said.tags
        where = " over the coordinates" * (self.at != "answer")
        # With its own name in it, a raster can be told from a copy that a user has made.
        details = {"file": path.name, "at": self.at, "truth": self.truth.description}
        details |= tags.pop("details", {})
        shared = {
            "kind": "fitted" if self.subject == "probe" else "derived",
            "group": f"{self.subject.capitalize()}{where}: {said.title}",
            "of": (self.said.name,),
            "labels": self.truth.sides,
            "method": said.method,
            "pins": said.pins,
            "details": details,
        }
        shaped = {band: values.reshape(self.grid.shape) for band, values in bands.items()}
        write_raster(path, self.grid, shaped, Tags(**shared | tags))
        self._written.append(path)
        return path

    def finish(self, rows: Sequence[dict[str, Any]]) -> None:
        """Write the table, and remove the rasters of an earlier run that it does not cover."""
        write_table(self.path / self.subject, rows)
        # They show the earlier results, and the report draws them again.
        for picture in ("auc-by-layer.png", "contact-sheet.png"):
            own_files.remove(self.path / picture)
        for path in set(self.path.glob("*.tif")) - set(self._written):
            if own_files.is_own(path):
                own_files.remove(path.with_suffix(".qml"))
                path.unlink()


def truth_mask(source: TruthSource, kind: AnswerKind, grid: Grid) -> Mask:
    if not source.sampler:
        return source.mask(grid).ravel()
    values = usual_truth(kind, source).on(Sites.of(grid))
    if gaps := int(np.isnan(values).sum()):
        raise InputError(
            f"Looking inside needs the truth of every cell, and {source.description} lacks "
            f"{gaps:,}. Choose a --bbox that it covers."
        )
    return np.asarray(values == 1)


def write_experts(
    folder: StudyFolder, store: Activations, layers: Sequence[int]
) -> tuple[Ranking, list[Path]]:
    """Return the ranking, and the few rasters that are worth a look first."""
    design = Design(folder.grid, folder.mask)
    rows, variety = [], {}
    for layer in layers:
        weights = store.read("weight", layer)
        rows += rows_of(layer, design.measure(weights))
        leaders = weights.argmax(axis=1)
        variety[layer] = 1 - np.square(np.bincount(leaders) / len(leaders)).sum()
    ranking = Ranking.of(rows)
    telling = sorted(layers, key=lambda layer: -variety[layer])[:FEATURED]

    featured: dict[int, Path] = {}
    for share, follows in _FOLLOWS.items():
        unshown = [row for row in ranking.most(share) if row["rank"] not in featured]
        for row in unshown[:FEATURED]:
            layer, expert = row["layer"], row["expert"]
            weight = store.read("weight", layer)[:, expert]
            featured[row["rank"]] = folder.write(
                f"layer-{layer:02}-expert-{expert:02}",
                {"weight": weight},
                role="expert",
                title=f"Layer {layer}, expert {expert}",
                note=f"{follows}: {row[share]:.1%} of its variation",
                legend=_ranging("Weight", weight),
                position=len(featured),
                details={"layer": layer, "expert": expert},
            )
    written = {layer: _write_layer(folder, store, layer, layer in telling) for layer in layers}
    folder.finish(ranking.rows)
    leading, entropy = zip(*(written[layer] for layer in sorted(telling)), strict=True)
    return ranking, [*featured.values(), *leading, *entropy]


def _write_layer(
    folder: StudyFolder, store: Activations, layer: int, shown: bool
) -> tuple[Path, Path]:
    weights, entropy = store.read("weight", layer), store.read("entropy", layer)
    leaders = weights.argmax(axis=1)
    classes = {expert: f"expert {expert}" for expert in np.unique(leaders).tolist()}
    write = partial(folder.write, details={"layer": layer})
    write(
        f"layer-{layer:02}-weights",
        {f"expert_{expert}": column for expert, column in enumerate(weights.T)},
        role="expert_weights",
        title=f"Layer {layer}, each expert's weight",
        legend=Legend(ramp="sequential", label="Weight"),
        featured=False,
    )
    return write(
        f"layer-{layer:02}-leading",
        {"leading_expert": leaders},
        role="leading_expert",
        title=f"Layer {layer}, leading expert",
        legend=Legend(ramp="classes", label=f"Leading in layer {layer}", classes=classes),
        featured=shown,
        position=1000 + layer,
    ), write(
        f"layer-{layer:02}-entropy",
        {"routing_entropy": entropy},
        role="routing_entropy",
        title=f"Layer {layer}, routing entropy",
        legend=_ranging("Bits", entropy),
        featured=shown,
        position=2000 + layer,
    )


def _ranging(label: str, values: Values) -> Legend:
    low, high = float(values.min()), float(values.max())
    return Legend(ramp="sequential", label=label, low=low, high=max(high, low + 1e-6))


def write_probes(
    folder: StudyFolder, model: Activations, random: Activations, layers: Sequence[int]
) -> tuple[Study, list[Path]]:
    """Return the study, and the rasters of the best layer and of the two controls."""
    truth = usual_truth(folder.said.answer_kind, folder.truth)
    said = facing(folder.said, truth).read("log_odds").ravel()
    readers = partial(model.read, "state"), partial(random.read, "state")
    study = Study.of(folder.grid, folder.mask, layers, *readers, said)

    featured: list[Path] = []

    def write(name: str, title: str, result: ProbeResult, shown: bool, layer: int | None) -> None:
        path = folder.write(
            name,
            {"prediction": np.clip(result.predictions, 0, 1), "unclipped": result.predictions},
            role="probe",
            title=title,
            note=f"AUC by area {result}",
            legend=Legend(label=f"{folder.truth.sides[0]}, as predicted"),
            featured=shown,
            position=len(featured),
            details={"layer": layer, "auc": round(result.auc, 5)},
        )
        if shown:
            featured.append(path)

    for ending, title, results in (
        ("", "Probe of layer", study.model),
        ("-random", "Control: random weights, layer", study.random),
    ):
        for layer, result in results.items():
            shown = layer == best_layer(results)
            write(f"layer-{layer:02}{ending}", f"{title} {layer}", result, shown, layer)
    write("coordinates", "Control: the bare coordinates", study.coordinates, True, None)
    folder.finish(study.rows())
    write_beside(folder.path / "summary.txt", "\n".join(study.summary()) + "\n")
    return study, featured

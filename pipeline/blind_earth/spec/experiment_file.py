"""Reading an experiment file. Such files get shared, so one alone is never trusted."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from blind_earth.errors import InputError
from blind_earth.places import is_built_in
from blind_earth.spec.experiment import Experiment, with_home
from blind_earth.spec.keys import check_shared
from blind_earth.spec.yaml_file import read_yaml
from blind_earth.system.paths import check_local, is_url

GivenExperiment = Experiment | Mapping[str, Any] | str | os.PathLike[str]

_FLAGS_ONLY = ("scheduler", "trust_remote_code")
_THIS_MACHINE = (None, "localhost", "127.0.0.1", "::1")


def read_fields(path: Path) -> dict[str, Any]:
    """A file's fields, with its paths made relative to it, for flags to override."""
    fields = read_yaml(path)
    if not isinstance(fields, dict):
        raise InputError(f"{path} describes no experiment. It needs keys such as `models:`.")
    for key in _FLAGS_ONLY:
        if key in fields:
            raise InputError(
                f"{path} sets {key}, which would let a shared file run code on your machine. "
                f"Remove it, and pass --{key.replace('_', '-')} if you mean it."
            )
    folder = path.absolute().parent
    if isinstance(out := fields.get("out") or "atlas", str):
        check_local(Path(out))
    fields["out"] = _beside(folder, out)
    if isinstance(store := fields.get("store"), str) and not is_url(store):
        fields["store"] = str(_beside(folder, store))
    if isinstance(analysis := fields.get("analysis"), dict) and analysis.get("truth"):
        analysis["truth"] = _beside(folder, analysis["truth"])
    if isinstance(grid := fields.get("grid"), dict) and isinstance(grid.get("region"), str):
        # The names of places have no ending.
        is_file = Path(grid["region"]).suffix[1:].isalnum()
        grid["region"] = str(_beside(folder, grid["region"])) if is_file else grid["region"]
    if isinstance(grid, dict) and isinstance(points := grid.get("points"), str):
        grid["points"] = points if is_built_in(points) else str(_beside(folder, points))
    if (models := fields.get("models")) is not None:
        entries = models if isinstance(models, list) else [models]
        fields["models"] = [_with_folders(folder, entry) for entry in entries]
    return fields


def load_experiment(
    path: Path, overrides: Mapping[str, Any] | None = None, trust_endpoints: bool = False
) -> Experiment:
    experiment = Experiment(**{**read_fields(path), **(overrides or {})})
    if not trust_endpoints:
        check_endpoints(experiment)
        if "store" not in (overrides or {}):
            check_store(experiment)
    return experiment


def as_experiment(given: GivenExperiment) -> Experiment:
    if isinstance(given, str | os.PathLike):
        return load_experiment(Path(given))
    return given if isinstance(given, Experiment) else Experiment(**given)


def check_store(experiment: Experiment) -> None:
    if experiment.store:
        raise InputError(
            f"The experiment file would copy your whole atlas to {experiment.store}, and take in "
            "the answers there. If you trust that place, add --trust-endpoints, or give it "
            "yourself with --store or the flow's parameter `store`."
        )


def check_endpoints(experiment: Experiment, given: Collection[str] = ()) -> None:
    """`given` names the settings that came from the user, and not from the file."""
    points = experiment.grid.points
    sends_table = points and not is_built_in(points) and not {"points", "base_url"} & set(given)
    for model in experiment.models:
        check_shared(model, given)
        if sends_table and urlsplit(model.base_url or "").hostname not in _THIS_MACHINE:
            raise InputError(
                f"The experiment file would send the places of {points} to {model.base_url}. If "
                "you mean it, add --trust-endpoints."
            )


def _beside(folder: Path, value: Any) -> Any:
    return folder / with_home(value) if isinstance(value, str) else value


def _with_folders(folder: Path, entry: Any) -> Any:
    def located(name: str) -> str:
        place = _beside(folder, name)
        return str(place) if name.startswith((".", "~")) or (name and place.is_dir()) else name

    if isinstance(entry, str):
        entry = {"id": entry}
    if isinstance(entry, dict):
        if isinstance(model := entry.get("id"), str) and model.startswith("hf:"):
            entry["id"] = f"hf:{located(model[3:].strip())}"
        if isinstance(entry.get("adapter"), str):
            entry["adapter"] = located(entry["adapter"])
    return entry

"""The public interface as plain lines, one promise each, so that releases compare as sets."""

import dataclasses
import inspect
import json
import subprocess
import sys
import typing
import warnings

import yaml
from pydantic import BaseModel

import blind_earth
import blind_earth_flows
from blind_earth.notation import NOTATIONS
from blind_earth.progress import Progress
from blind_earth.providers import PROVIDERS
from blind_earth.workflows.interpret import interpret
from blind_earth_flows.cli import build_app
from tests.support.programs import ROOT
from tests.support.tiny import tiny_model

REQUIRED = " is required"


def command_lines():
    app = build_app()
    for name in (name for name in app if not name.startswith("-")):
        yield f"command {name}"
        for argument in app[name].assemble_argument_collection(
            default_parameter=app.default_parameter
        ):
            if argument.children:
                continue
            if argument.field_info.kind <= inspect.Parameter.VAR_POSITIONAL:
                kind = argument.field_info.kind.description
                yield f"command {name}: {argument.name} is {kind}"
            for flag in argument.names:
                yield f"command {name}: {flag}"
                yield from (f"command {name}: {flag} {value}" for value in _choices(argument.hint))
            if argument.required:
                yield f"command {name}: {argument.name}{REQUIRED}"


def experiment_lines(model=blind_earth.Experiment, place="experiment"):
    yield place
    for key, field in model.model_fields.items():
        inner = [one for one in _parts(field.annotation) if _is_model(one)]
        yield f"{place}: {key}"
        yield from (f"{place}: {key} {value}" for value in _choices(field.annotation))
        if field.is_required():
            yield f"{place}: {key}{REQUIRED}"
        elif not inner and field.default is not None:
            yield f"{place}: {key} defaults to {field.default}"
        for one in inner:
            yield from experiment_lines(one, f"{place}.{key}")


def name_lines():
    yield from (f"provider {name}" for name in PROVIDERS)
    yield from (f"notation {name}" for name in NOTATIONS)


def python_lines():
    """From another process, as importing Prefect would take over this one's logging."""
    script = f"import {__name__} as it; print(*it._python_lines(), sep='\\n')"
    return subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).splitlines()


def _python_lines():
    for package in (blind_earth, blind_earth_flows):
        for name in package.__all__:
            thing, place = getattr(package, name), f"{package.__name__}.{name}"
            yield place
            if inspect.isclass(thing):
                bases = (base for base in thing.__mro__[1:] if issubclass(base, Exception))
                yield from (f"{place}: is a {base.__name__}" for base in bases)
            elif package is blind_earth_flows:
                yield f"{place}: is the flow {thing.name}"
                yield f"{place}: has the entry point {thing.fn.__module__}.{thing.fn.__name__}"
                yield from _parameters(place, thing.fn)
            elif callable(thing):
                yield from _parameters(place, thing)
    for one in yaml.safe_load((ROOT / "prefect.yaml").read_text())["deployments"]:
        yield f"deployment {one['name']} of {one['entrypoint']}"


def result_lines(cli, server, folder):
    """From real runs, in the current folder and on the caller's Dask client."""
    models = [{"id": f"compatible:{name}", "base_url": server.url} for name in "ab"]
    fields = {"models": models, "grid": {"step": 30}, "report": False, "analysis": {"score": True}}
    blind_earth.draw({**fields, "edition": "1"})
    drawing = blind_earth.draw({**fields, "edition": "2"})
    wordings = [{}, {"prompt": "Land or Water? {coordinates}"}]
    swept = blind_earth.draw({**fields, "questions": wordings, "out": "swept", "report": True})
    one, other = (drawn.path for drawn in drawing.maps)
    yield from _fields("draw()", drawing)
    yield from _fields("draw()", swept)
    try:
        blind_earth.draw({**fields, "edition": "3", "limits": {"max_requests": 0}})
    except blind_earth.StoppedError as stop:
        yield from _fields("StoppedError.drawing", stop.drawing)

    (folder / "table.csv").write_text("lat,lon,p_land\n25,15,0.9\n25,5,0.8\n35,15,0.1\n")
    cli("import", "table.csv", "--name", "m", "--out", "imported", "--no-report")
    for place, arguments in {
        "score --json": ("score", "atlas", "--no-report"),
        "compare --json, of two": ("compare", one, other, "--no-report"),
        "compare --json, of many": ("compare", "atlas", "--no-report"),
        "list --json": ("list",),
        "info --json": ("info", one),
        "info --json, of an import": ("info", "imported"),
        "info --at --json": ("info", one, "--at", "41,-73"),
    }.items():
        yield from _fields(place, json.loads(cli(*arguments, "--json").out))

    yield from (f"score(map): {key}" for key in blind_earth.score(one).index)
    yield from (f"score(atlas): {key}" for key in blind_earth.score("atlas").reset_index())
    yield from (f"plan(): {key}" for key in blind_earth.plan(fields).reset_index())
    yield from (f"to_table(): {key}" for key in blind_earth.to_table(one, replies=True))
    with warnings.catch_warnings(action="ignore"):
        datasets = {
            "open_map()": blind_earth.open_map(one),
            "open_atlas()": blind_earth.open_atlas("atlas"),
            "compare(), of two": blind_earth.compare(one, other),
            "compare(), of many": blind_earth.compare("atlas"),
        }
    for place, dataset in datasets.items():
        for name, variable in dataset.variables.items():
            yield f"{place}: {name} over ({', '.join(variable.dims)})"
        yield from (f"{place}: attrs[{key}]" for key in dataset.attrs)

    model = f"hf:{tiny_model(folder / 'tiny', 'mixtral')}"
    experiment = blind_earth.Experiment(models=model, grid={"step": 30}, out="tiny-atlas")
    for name, findings in _findings(experiment).items():
        yield from _fields(f"the flow {name}", findings)


def _findings(experiment):
    """What the two flows return, without the seconds that a Prefect server takes."""
    subjects = ("experts", "probe")
    return {name: interpret(name, experiment, "0", "answer", Progress()) for name in subjects}


def _parameters(place, function):
    for position, one in enumerate(inspect.signature(function).parameters.values()):
        if one.kind != one.KEYWORD_ONLY:
            yield f"{place}: {one.name} is {one.kind.description}, in place {position}"
        yield f"{place}: {one.name}"
        if isinstance(one.default, str | int | None):
            yield f"{place}: {one.name} defaults to {one.default}"
        elif one.default is one.empty and one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            yield f"{place}: {one.name}{REQUIRED}"


def _fields(place, value, path=""):
    if dataclasses.is_dataclass(value):
        value = {name: getattr(value, name) for name in dir(value) if not name.startswith("_")}
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{place}: {path}{key}"
            yield from _fields(place, item, f"{path}{key}.")
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _fields(place, item, path)


def _parts(hint):
    yield hint
    for inner in typing.get_args(hint):
        yield from _parts(inner)


def _choices(hint):
    literals = (one for one in _parts(hint) if typing.get_origin(one) is typing.Literal)
    return [value for literal in literals for value in typing.get_args(literal)]


def _is_model(hint):
    return inspect.isclass(hint) and issubclass(hint, BaseModel)

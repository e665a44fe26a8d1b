"""The flags that commands share, and the settings that they make."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter
from pydantic import Field

from blind_earth.errors import InputError
from blind_earth.spec.experiment import (
    DEFAULT_MODEL,
    AnalysisSettings,
    Dtype,
    Experiment,
    ModeSetting,
    Tier,
)
from blind_earth.spec.experiment_file import check_endpoints, check_store, read_fields
from blind_earth.spec.providers import HOSTED_SETTINGS, LOCAL_SETTINGS, PROVIDERS
from blind_earth.spec.question import Form

if TYPE_CHECKING:
    from blind_earth.commands.writing import Target

_MAPS, _QUESTION, _LOCAL, _HOSTED, _MONEY, _RUNNING = (
    Parameter(group=Group(name, sort_key=position))
    for position, name in enumerate(
        ("Maps", "Question", "Local models", "Hosted models", "Money and rate limits", "Running")
    )
)
_SAMPLING = ("mode", "samples")


@dataclass(frozen=True, kw_only=True)
class CommonFlags:
    experiment: Annotated[Path | None, _MAPS] = None
    """A YAML experiment file. Flags override it."""
    step: Annotated[float | None, _MAPS] = None
    """A cell's size in degrees; 2 if not given."""
    bbox: Annotated[str | None, _MAPS, Parameter(allow_leading_hyphen=True)] = None
    """W,S,E,N; the globe if not given. A west above the east crosses the antimeridian."""
    region: Annotated[str | None, _MAPS] = None
    """Ask only in: land, a continent, an ocean, a country, or a file of polygons."""
    points: Annotated[str | None, _MAPS] = None
    """Ask at places, not on a grid: a table, a file of points, even:N or towns:N."""
    out: Annotated[Path | None, _MAPS] = None
    """The atlas folder; atlas if not given."""
    store: Annotated[str | None, _MAPS] = None
    """Where a private copy of the atlas lives, such as s3://BUCKET/FOLDER."""
    name: Annotated[str | None, _MAPS] = None
    """The map's file name."""
    title: Annotated[str | None, _MAPS] = None
    """What pictures and tables call the map."""
    group: Annotated[str | None, _MAPS] = None
    """Maps of one group are shown together, and form a series."""
    edition: Annotated[str | None, _MAPS] = None
    """Ask it all anew under this label. `draw` compares it with the edition before."""
    truth: Annotated[Path | None, _MAPS] = None
    """Polygons, a raster or a table of places to score against."""
    truth_column: Annotated[str | None, _MAPS] = None
    """The column, band or variable of that file which holds the answers."""
    truth_classes: Annotated[str | None, _MAPS] = None
    """What a raster's values mean, as in 1=Desert,2=Forest."""
    natural_earth: Annotated[bool, _MAPS] = False
    """Score labels that are not known to mean land and water: the first is land."""
    no_report: Annotated[bool, _MAPS] = False
    """Skip the pictures, QGIS project and gallery."""

    question: Annotated[str | None, _QUESTION] = None
    """land (the default), continent-or-ocean, continent, country, elevation or where."""
    prompt: Annotated[str | None, _QUESTION] = None
    """The prompt, with {coordinates}, {lat} and {lon}, or {place}."""
    system: Annotated[str | None, _QUESTION] = None
    """A system prompt."""
    labels: Annotated[str | None, _QUESTION] = None
    """The answers, as A,B or up to 300. A map of two shows the probability of the first."""
    range: Annotated[str | None, _QUESTION, Parameter(allow_leading_hyphen=True)] = None
    """LOW,HIGH: ask for a number. One outside this range is no answer."""
    unit: Annotated[str | None, _QUESTION] = None
    """That of the numbers, such as mm."""
    log: Annotated[bool, _QUESTION] = False
    """Score and colour the numbers by their logarithms."""
    position: Annotated[bool, _QUESTION] = False
    """Ask where each place lies, with a prompt of your own."""
    notation: Annotated[str | None, _QUESTION] = None
    """hemisphere, signed, dms, words or longitude-first."""
    form: Annotated[Form | None, _QUESTION] = None
    """Completion shows examples and needs no chat template."""

    device: Annotated[str | None, _LOCAL] = None
    """cpu, cuda, cuda:N or mps."""
    dtype: Annotated[Dtype | None, _LOCAL] = None
    """The type of the weights."""
    adapter: Annotated[str | None, _LOCAL] = None
    """A LoRA adapter: a repository or a folder."""
    trust_remote_code: Annotated[bool, _LOCAL] = False
    """Let the model's repository run its own code."""

    workers: Annotated[int | None, _RUNNING] = None
    """Worker processes to start; chosen to fit if not given."""
    scheduler: Annotated[str | None, _RUNNING] = None
    """Use the Dask cluster at this address."""
    no_prefect: Annotated[bool, _RUNNING] = False
    """Run without a Prefect flow, which starts some seconds sooner."""

    @property
    def key_folders(self) -> list[Path]:
        return [self.experiment.parent] if self.experiment else []

    def to_experiment(self, models: Sequence[str]) -> Experiment:
        fields = read_fields(self.experiment) if self.experiment else {}
        if self.step is not None and isinstance(fields.get("grid"), dict):
            fields["grid"].pop("points", None)
        if self.scheduler:
            fields.pop("workers", None)
        fields |= self._given("out", "edition", "adaptive", "workers", "scheduler", "drop_weights")
        fields |= self._given("store", "dashboard") | (
            {"wait": False} if self._given("no_wait") else {}
        )
        fields |= self._given("trust_remote_code") | ({"report": False} if self.no_report else {})
        for section, names in (
            ("grid", ("step", "bbox", "region", "points")),
            ("limits", ("budget", "max_requests", "concurrency", "rpm")),
            ("analysis", ("score", "truth", "truth_column", "truth_classes", "natural_earth")),
        ):
            fields[section] = _merged(fields.get(section), self._given(*names))
        wording = self._given("prompt", "system", "labels", "notation", "form")
        wording |= self._given("range", "unit", "log", "position")
        questions = self.question or fields.get("questions")
        questions = questions if isinstance(questions, list) else [questions]
        fields["questions"] = [
            _merged({"use": one} if isinstance(one, str) else one, wording) for one in questions
        ]
        fields["models"] = self._models(models, fields.get("models"))
        experiment = Experiment(**fields)
        points = list(map(experiment.points_for, experiment.questions))
        if self.step is not None and all(points):
            raise InputError(
                f"--step is for a grid, and this is asked at the places {points[0]}. Leave it out, "
                "and choose those with --points."
            )
        if self.experiment and not self._given("trust_endpoints"):
            check_endpoints(experiment, self._given("points", *HOSTED_SETTINGS))
        if not self._given("trust_endpoints", "store"):
            check_store(experiment)
        return experiment

    def _models(self, named: Sequence[str], listed: list[Any] | None) -> list[Any]:
        entries = [{"id": DEFAULT_MODEL}] if listed is None else listed
        if named:
            # A model that the file also lists keeps its settings.
            entries = [
                entry
                for model in named
                for entry in [e for e in entries if _id(e) == model] or [{"id": model}]
            ]
        shared = self._given("name", "title", "group", "step", "adaptive", "form")
        if self.edition:
            # As a model's own edition, it leaves a name that was given with it as it is.
            shared["edition"] = self.edition if self.name else None
        own = self._given(*LOCAL_SETTINGS, *HOSTED_SETTINGS, *_SAMPLING)
        taken = [_settings_of(entry) for entry in entries]
        # A flag that no model takes goes to all, to be refused by name.
        unused = own.keys() - set().union(*taken)
        return [
            _merged(entry, shared | {name: own[name] for name in own.keys() & (names | unused)})
            for entry, names in zip(entries, taken, strict=True)
        ]

    def _given(self, *names: str) -> dict[str, Any]:
        values = {name: getattr(self, name, None) for name in names}
        return {name: v for name, v in values.items() if v is not None and v is not False}


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Flags(CommonFlags):
    adaptive: Annotated[bool, _MAPS] = False
    """Ask only where the answers disagree or are unsure, and infer the rest."""
    score: Annotated[bool, _MAPS] = False
    """Score the maps against the truth."""
    details: Annotated[bool, _MAPS] = False
    """With --score: print the baselines, places and artefacts too."""

    drop_weights: Annotated[bool, _LOCAL] = False
    """After each map, delete the weights that this run downloaded for it."""

    base_url: Annotated[str | None, _HOSTED] = None
    """The server's address, in place of the provider's."""
    server_name: Annotated[str | None, _HOSTED] = None
    """A name for your own server, under which it keeps its answers when its address changes."""
    served_model: Annotated[str | None, _HOSTED] = None
    """The model that the replies name, if you ask for it by an alias. The map gets this name."""
    api_key_env: Annotated[str | None, _HOSTED] = None
    """The name of the variable that holds the key."""
    mode: Annotated[ModeSetting | None, _HOSTED] = None
    """Auto reads logprobs where they work, and else samples."""
    samples: Annotated[int | None, _HOSTED] = None
    """Draws per cell when sampling; 4 if not given."""
    top_logprobs: Annotated[int | None, _HOSTED] = None
    """The length of the top list."""
    reasoning_effort: Annotated[str | None, _HOSTED] = None
    """For a model that thinks: none, low, medium, high..."""
    max_tokens: Annotated[int | None, _HOSTED] = None
    """The tokens allowed per reply, thinking included."""
    upstream: Annotated[str | None, _HOSTED] = None
    """The OpenRouter host to pin."""
    trust_endpoints: Annotated[bool, _HOSTED] = False
    """Let the experiment file choose a key's variable or address, or name a store."""

    dashboard: Annotated[bool, _RUNNING] = False
    """Serve Dask's dashboard, which only this machine can reach."""

    budget: Annotated[float | None, _MONEY] = None
    """USD: a hard cap on all that these methods have cost, earlier runs included."""
    price: Annotated[str | None, _MONEY] = None
    """IN,OUT in USD per million tokens. It cannot lower a known price."""
    tier: Annotated[Tier | None, _MONEY] = None
    """Flex is slower, and a batch takes up to a day. Both halve the price."""
    no_wait: Annotated[bool, _MONEY] = False
    """Send batches and leave. The same command collects them later."""
    max_requests: Annotated[int | None, _MONEY] = None
    """A cap on this run's requests."""
    concurrency: Annotated[int | None, _MONEY] = None
    """Requests in flight, over all workers; 16 if not given."""
    rpm: Annotated[float | None, _MONEY] = None
    """Requests a minute, over all workers."""


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class InterpretFlags(CommonFlags):
    layers: str | None = None
    """The layers, counted from 0, as in 0,4,10-12; all if not given."""
    at: Literal["answer", "coordinates"] = "answer"
    """Record at the answer's position, or average over the coordinates' tokens."""


@Parameter(name="*")
class TruthFlags(AnalysisSettings):
    score: Annotated[bool, Parameter(parse=False)] = False
    lakes_as_water: Annotated[bool | None, Parameter(negative="--no-lakes-as-water")] = Field(
        None,
        description="Lakes are water by default. Published tables count them as land.",
    )

    @property
    def settings(self) -> AnalysisSettings:
        return AnalysisSettings(**dict(self))


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class StoreFlag:
    store: str | None = None
    """Fetch the atlas from this store first, and save it there afterwards."""

    def target_at(self, out: Path | None, report: bool = True) -> "Target":
        from blind_earth.commands.writing import Target
        from blind_earth_flows.cli.progress import TerminalProgress

        return Target(out, self.store, report, TerminalProgress())


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class AtlasFlags(StoreFlag):
    out: Path | None = None
    """The atlas folder. If not given: the one that holds the maps, or else atlas."""
    no_report: bool = False
    """Leave the pictures, QGIS project and gallery as they are."""

    @property
    def target(self) -> "Target":
        return self.target_at(self.out, not self.no_report)


def _merged(section: Any, overrides: dict[str, Any]) -> Any:
    """What is no mapping is left for the experiment model to refuse."""
    if section is None:
        return overrides
    return section | overrides if isinstance(section, dict) else section


def _settings_of(entry: Any) -> set[str]:
    if (provider := PROVIDERS.get(_id(entry).partition(":")[0].strip())) is None:
        return set()
    return {*provider.settings, *_SAMPLING * provider.can_sample}


def _id(entry: Any) -> str:
    return str(entry.get("id", "")) if isinstance(entry, dict) else ""

"""The typed description of the maps to draw. Flags, YAML and flow parameters all become this."""

import os
import re
import reprlib
from datetime import date
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    ValidationError,
    field_validator,
    model_validator,
)

from blind_earth.errors import InputError, nearest
from blind_earth.grid import GLOBE, Grid
from blind_earth.spec.providers import HOSTED_SETTINGS, LOCAL_SETTINGS, PROVIDERS
from blind_earth.spec.question import Form, Question
from blind_earth.spec.series import CheckpointNumber, Params
from blind_earth.spec.settings import Settings, some_numbers
from blind_earth.system.paths import check_local, check_url

DEFAULT_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
DEFAULT_STEP = 2.0
_VARIABLE = "[A-Z_][A-Z0-9_]*|[a-z_][a-z_]*[0-9]{0,2}"
FORMAT_VERSION = 1
MAX_MAPS = 5_000
_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 200

ModeSetting = Literal["auto", "logprobs", "sample"]
Tier = Literal["standard", "flex", "batch"]
Dtype = Literal["float32", "bfloat16", "float16"]


def with_home(path: str | Path) -> Path:
    """Expand ~ as a shell does, which leaves an unknown user's as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _path_text(given: Any) -> Any:
    return os.fspath(given) if isinstance(given, os.PathLike) else given


Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]
TokenPrices = Annotated[
    tuple[Dollars, Dollars], some_numbers(2, "input,output in USD per million tokens")
]
Bbox = Annotated[tuple[float, float, float, float], some_numbers(4, "west,south,east,north")]
UserPath = Annotated[Path, AfterValidator(with_home)]
Text = Annotated[str, BeforeValidator(lambda v: v.isoformat() if isinstance(v, date) else v)]


class GridSettings(Settings):
    step: float = Field(DEFAULT_STEP, description="A cell's size in degrees.")
    bbox: Bbox = Field(GLOBE, description="West, south, east, north.")
    region: str | None = Field(
        None,
        min_length=1,
        description="Ask only in land, a continent, an ocean, a country or a polygon file.",
    )
    points: Annotated[str, BeforeValidator(_path_text)] | None = Field(
        None,
        min_length=1,
        description="Ask at places: a table, a file of points, even:N or towns:N.",
    )


class Revision(Settings):
    """One step of a series."""

    revision: Text = Field(
        pattern=r"^\S+$", description="A branch, tag or commit on the hub, or a subfolder."
    )
    checkpoint: CheckpointNumber | None = Field(None, description="By default, the number in it.")


class ModelSettings(Settings):
    """A model, `provider:name`, with its settings."""

    id: str = Field(description="provider:name")
    name: Text | None = Field(None, description="The map's file name.")
    title: Text | None = Field(None, description="What pictures call the map.")
    group: Text | None = Field(None, description="Maps of one group are shown together.")
    note: Text | None = Field(None, description="Shown with the map.")
    params: Params | None = Field(None, description="Its size, such as 7B. Counted if local.")
    checkpoint: CheckpointNumber | None = Field(None, description="Its step of training.")
    step: float | None = Field(None, description="Overrides the grid's step.")
    edition: Text | None = Field(None, description="Overrides the experiment's edition.")
    adaptive: bool | None = Field(None, description="Overrides the experiment's `adaptive`.")
    form: Form | None = Field(None, description="Overrides each question's form.")
    mode: ModeSetting = Field(
        "auto", description="Auto reads logprobs where they work, else samples."
    )
    samples: int = Field(4, ge=1, le=1000, description="Draws per cell when sampling.")

    device: str | None = Field(None, description="Local: cpu, cuda, cuda:N or mps.")
    dtype: Dtype | None = Field(None, description="Local: the type of the weights.")
    adapter: str | None = Field(None, description="Local: a LoRA adapter, REPO[@REV] or folder.")
    revisions: list[Revision] | None = Field(
        None, min_length=1, description="Local: revisions or subfolders, each of which gets a map."
    )

    base_url: str | None = Field(None, description="Hosted: the server's address.")
    server_name: Text | None = Field(
        None, description="Hosted: a name under which the server keeps its answers when it moves."
    )
    served_model: Text | None = Field(
        None, min_length=1, description="Hosted: the model that replies name, if `id` is an alias."
    )
    api_key_env: str | None = Field(
        None,
        description="Hosted: the variable that holds the key.",
        # So that Prefect's server refuses a key here, before it stores the run's parameters.
        json_schema_extra={"pattern": f"^({_VARIABLE})$"},
    )
    top_logprobs: int | None = Field(None, ge=1, description="Hosted: the top list's length.")
    request: dict[str, JsonValue] | None = Field(None, description="Hosted: more request fields.")
    reasoning_effort: str | None = Field(None, description="Hosted: none, low, medium, high...")
    max_tokens: int | None = Field(None, ge=1, description="Hosted: tokens allowed per reply.")
    upstream: str | None = Field(None, description="OpenRouter: the host to pin.")
    tier: Tier | None = Field(None, description="Hosted: flex or batch, for half the price.")
    price: TokenPrices | None = Field(
        None,
        description="Hosted: USD per million tokens, in and out, if above the known price.",
    )

    @property
    def provider(self) -> str:
        return self.id.partition(":")[0]

    @property
    def model(self) -> str:
        """The id without its provider."""
        return self.id.partition(":")[2]

    @field_validator("id")
    @classmethod
    def _known_provider(cls, given: str) -> str:
        provider, colon, model = (part.strip() for part in given.partition(":"))
        if not colon or not model:
            raise InputError(
                f"The model {given!r} is not provider:name. Write hf:REPO or hf:FOLDER for a "
                f"local model, or begin with one of: {', '.join(list(PROVIDERS)[1:])}."
            )
        if provider not in PROVIDERS:
            raise InputError(
                f"The model {given!r} names an unknown provider. {nearest(provider, PROVIDERS)}"
            )
        return f"{provider}:{model}"

    @field_validator("revisions", mode="before")
    @classmethod
    def _names_are_entries(cls, given: Any) -> Any:
        if not isinstance(given, list | tuple):
            raise InputError(f"{given!r} is no list. Write revisions as [step1000, step2000].")
        return [one if isinstance(one, dict | Revision) else {"revision": one} for one in given]

    # These two never repeat their value: it may be a key, pasted into the wrong place.
    @field_validator("api_key_env")
    @classmethod
    def _names_a_variable(cls, given: str) -> str:
        if not re.fullmatch(_VARIABLE, given):
            raise InputError(
                "api_key_env takes the name of a variable, such as MY_API_KEY, never the key. "
                "Put the key in that variable, or in .env."
            )
        return given

    @field_validator("base_url")
    @classmethod
    def _plain_address(cls, given: str) -> str:
        url = urlsplit(given.strip())
        if "api-version=" in url.query:
            raise InputError(
                "base_url has an api-version, which only Azure's older addresses need. Write it "
                "as https://RESOURCE.openai.azure.com/openai/v1, with your deployment as the model."
            )
        if url.username or url.password or url.query:
            raise InputError(
                "base_url holds a password or a query, which would be stored. Give the bare "
                "address, and name the key's variable with --api-key-env."
            )
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
            raise InputError("base_url is no web address. Write it as http://localhost:8000/v1.")
        return given.strip().rstrip("/")

    @model_validator(mode="after")
    def _settings_apply(self) -> Self:
        provider = PROVIDERS[self.provider]
        for key in (*LOCAL_SETTINGS, *HOSTED_SETTINGS):
            if key not in provider.settings and getattr(self, key) is not None:
                raise InputError(
                    f"{key} has no effect on {self.id}, a {provider.runs} model. Remove it."
                )
        if self.mode == "sample" and not provider.can_sample:
            raise InputError(
                f"{self.id} is a {provider.runs} model, whose probabilities are read exactly. "
                "Remove mode: sample."
            )
        if self.revisions and self.checkpoint is not None:
            raise InputError(
                f"{self.id} has revisions, and one checkpoint for them all. Give each its own, "
                "as in {revision: main, checkpoint: 143000}."
            )
        return self


class Limits(Settings):
    budget: Dollars | None = Field(
        None, description="USD: a cap on all that these methods have cost, earlier runs included."
    )
    max_requests: int | None = Field(None, ge=0, description="A cap on this run's hosted requests.")
    concurrency: int = Field(16, ge=1, le=1024, description="Requests in flight, in all.")
    rpm: float | None = Field(
        None, gt=0, allow_inf_nan=False, description="Requests a minute, in all."
    )


class AnalysisSettings(Settings):
    score: bool = Field(False, description="Score the maps against the truth.")
    truth: UserPath | None = Field(
        None, description="Polygons, a raster or a table of places, in place of the built-in truth."
    )
    truth_column: str | None = Field(
        None, description="The column, band or variable of `truth` that holds the answers."
    )
    truth_classes: str | None = Field(
        None, description="What a raster's values mean, as in 1=Desert,2=Forest."
    )
    natural_earth: bool = Field(
        False, description="Use Natural Earth also for other labels. Of two, the first is land."
    )
    lakes_as_water: bool | None = Field(None, description="False counts lakes as land.")
    ice_as_land: bool = Field(False, description="Count ice shelves as land.")
    majority: bool = Field(False, description="Label a cell by most of its area, not its centre.")

    @property
    def is_wanted(self) -> bool:
        return self.score or self.natural_earth or self.truth is not None


class Experiment(Settings):
    """The maps to draw: every model crossed with every question.

    >>> Experiment(models=["hf:HuggingFaceTB/SmolLM2-360M-Instruct"], grid={"step": 6})
    """

    version: int = Field(FORMAT_VERSION, description="The version of this format.")
    out: Annotated[UserPath, AfterValidator(check_local)] = Field(
        Path("atlas"), description="The atlas folder."
    )
    store: Annotated[Text, AfterValidator(check_url)] | None = Field(
        None, description="Where a private copy of the atlas lives: any fsspec URL."
    )
    grid: GridSettings = GridSettings()
    questions: list[Question] = Field(default=[Question()], min_length=1)
    models: list[ModelSettings] = Field(default=[ModelSettings(id=DEFAULT_MODEL)], min_length=1)
    limits: Limits = Limits()
    analysis: AnalysisSettings = AnalysisSettings()
    edition: Text | None = Field(None, description="A label under which all is asked anew.")
    adaptive: bool = Field(False, description="Ask only where the answers disagree or are unsure.")
    report: bool = Field(True, description="Rebuild pictures, QGIS project and gallery.")
    workers: int | None = Field(None, ge=1, le=256, description="Worker processes to start.")
    scheduler: str | None = Field(None, description="The address of an existing Dask scheduler.")
    wait: bool = Field(True, description="Wait for batches. Otherwise a later run collects them.")
    dashboard: bool = Field(False, description="Serve Dask's dashboard on this machine.")
    trust_remote_code: bool = Field(False, description="Let a local model run its own code.")
    drop_weights: bool = Field(False, description="After each map, delete what it downloaded.")

    def __init__(self, /, **given: Any) -> None:
        try:
            super().__init__(**given)
        except ValidationError as error:
            raise InputError(explain(error)) from None

    @field_validator("version")
    @classmethod
    def _known_version(cls, version: int) -> int:
        if version != FORMAT_VERSION:
            raise InputError(
                f"This Blind Earth reads experiments of version {FORMAT_VERSION}, not {version}. "
                "Upgrade Blind Earth, or correct the version."
            )
        return version

    @field_validator("questions", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        return given if isinstance(given, list | tuple) else [given]

    @field_validator("models", mode="before")
    @classmethod
    def _ids_are_entries(cls, given: Any) -> Any:
        entries = cls._one_or_many(given)
        return [{"id": entry} if isinstance(entry, str) else entry for entry in entries]

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if self.workers and self.scheduler:
            raise InputError(
                f"workers starts a cluster here, and scheduler names one at {self.scheduler}. "
                "Give only one of them."
            )
        maps = len(self.questions) * sum(len(one.revisions or [one]) for one in self.models)
        if maps > MAX_MAPS:
            raise InputError(
                f"The models and questions make {maps:,} maps, and the limit is {MAX_MAPS:,}. "
                "Split them over several experiments, which may share an atlas."
            )
        for model, question in product(self.models, self.questions):
            if self.points_for(question):
                if self.adaptive if model.adaptive is None else model.adaptive:
                    raise InputError(
                        "--adaptive infers a cell from its neighbours, and places have none. "
                        "Leave it out."
                    )
                continue
            if question.names_places:
                raise InputError(
                    "The prompt has {place}, and the cells of a grid have no names. Give a table "
                    "of places with --points, or --points towns:500."
                )
            # A region has a box of its own, in which a finer step fits than on the globe.
            question.check_step(
                self.step_of(model) if self.grid.region else self.grid_of(model).step
            )
        return self

    def points_for(self, question: Question) -> str | None:
        """None if it is asked on a grid."""
        built_in = question.answer_kind.built_in
        return self.grid.points or (built_in.points if built_in else None)

    def grid_of(self, model: ModelSettings) -> Grid:
        return Grid.from_bbox(self.grid.bbox, self.step_of(model))

    def step_of(self, model: ModelSettings) -> float:
        return self.grid.step if model.step is None else model.step


def explain(error: ValidationError) -> str:
    """The first of pydantic's complaints, as one plain message."""
    problem = error.errors()[0]
    place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in problem["loc"])
    if isinstance(cause := problem.get("ctx", {}).get("error"), InputError):
        return f"{place}: {cause}" if place else str(cause)
    if problem["type"] == "missing":
        return f"{place} is missing. Add it."
    if place.endswith(("api_key_env", "base_url", "store")):
        return f"{place}: {problem['msg']}."
    wanted = problem["msg"].replace("Input should", "it should").split(" or instance of")[0]
    return f"{place} cannot be {_SHORT.repr(problem['input'])}: {wanted}."

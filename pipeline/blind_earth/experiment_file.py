"""Reading an experiment file. Such files get shared, so one alone is never trusted."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from blind_earth.decoding import decode, decode_ascii
from blind_earth.errors import InputError
from blind_earth.experiment import Experiment, with_home
from blind_earth.keys import check_shared

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000
_FLAGS_ONLY = ("scheduler", "trust_remote_code")


def read_fields(path: Path) -> dict[str, Any]:
    """A file's fields, with its paths made relative to it, for flags to override."""
    fields = _YamlFile(path).read()
    for key in _FLAGS_ONLY:
        if key in fields:
            raise InputError(
                f"{path} sets {key}, which would let a shared file run code on your machine. "
                f"Remove it, and pass --{key.replace('_', '-')} if you mean it."
            )
    folder = path.absolute().parent
    fields["out"] = _beside(folder, fields.get("out") or "atlas")
    if isinstance(analysis := fields.get("analysis"), dict) and analysis.get("truth"):
        analysis["truth"] = _beside(folder, analysis["truth"])
    if isinstance(grid := fields.get("grid"), dict) and isinstance(grid.get("region"), str):
        # The names of places have no ending.
        is_file = Path(grid["region"]).suffix[1:].isalnum()
        grid["region"] = str(_beside(folder, grid["region"])) if is_file else grid["region"]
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
    return experiment


def check_endpoints(experiment: Experiment) -> None:
    """Refuse an experiment that would send a known key to another address."""
    for model in experiment.models:
        check_shared(model)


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


def _tidied(text: str) -> str:
    """Undo what editors, web pages and chats do to YAML, and keep its line numbers."""
    text = re.sub(r"\r\n?", "\n", text.rstrip("\x1a"))
    text = re.sub(r"^```\w*$|[ \t]+$", "", text, flags=re.M)
    # No-break spaces in a line's indent and after its key. Those in values are the user's.
    layout = r"^[ \xa0-]*(\w+:[ \xa0]*)?"
    return re.sub(layout, lambda found: found[0].replace("\xa0", " "), text, flags=re.M)


class _YamlFile:
    """YAML whose scalars stay text, so that the label No and the edition 1.10 survive.

    The experiment model knows which of them are numbers. Only `request` keeps YAML's types.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._values = 0

    def read(self) -> dict[str, Any]:
        try:
            self._loader = yaml.SafeLoader(self._text())
            root = self._loader.get_single_node()
            fields = None if root is None else self._build(root, typed=False)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise InputError(
                f"{self._path} is no valid YAML at line {line}: {error.problem}. Indent with "
                "spaces, not tabs, and quote text that holds a colon or a brace."
            ) from None
        except (yaml.YAMLError, RecursionError):
            raise InputError(f"{self._path} is no YAML text. Name an experiment file.") from None
        if not isinstance(fields, dict):
            raise InputError(
                f"{self._path} describes no experiment. It needs keys such as `models:`."
            )
        return fields

    def _text(self) -> str:
        try:
            with self._path.open("rb") as file:
                data = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise InputError(
                f"The experiment {self._path} cannot be read: {error.strerror}. Check its path."
            ) from None
        if len(data) > MAX_BYTES:
            raise InputError(f"{self._path} is over {MAX_BYTES:,} bytes. Name an experiment file.")
        text, is_unicode = decode(data)
        if not is_unicode:
            # A wrong guess garbles a prompt, and every paid request would carry it.
            if re.search("[^\0-\x7f\ufffd]", decode_ascii(data)):
                raise InputError(
                    f"{self._path} is partly UTF-8 and partly in another encoding, so its prompts "
                    "would be garbled. Check its letters, and save it as UTF-8."
                )
            logging.getLogger(__name__).warning(
                "%s is not UTF-8, and was read as Western European (Windows-1252). "
                "If its prompts use other letters, stop and save it as UTF-8.",
                self._path,
            )
        return _tidied(text)

    def _build(self, node: yaml.Node, typed: bool) -> Any:
        self._values += 1
        if self._values > MAX_VALUES:
            raise InputError(f"{self._path} expands to over {MAX_VALUES:,} values. Shorten it.")
        if isinstance(node, yaml.SequenceNode):
            return [self._build(item, typed) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            self._refuse_repeats(node)
            self._loader.flatten_mapping(node)
            return {
                str(key.value): self._build(value, typed or key.value == "request")
                for key, value in node.value
            }
        if node.tag.endswith(":null"):
            return None
        if typed and node.tag.endswith((":int", ":float", ":bool")):
            return self._loader.construct_object(node)
        return node.value

    def _refuse_repeats(self, node: yaml.MappingNode) -> None:
        seen: set[str] = set()
        for key, _ in node.value:
            # Keys that a merge (<<) brought in lie elsewhere in the file, and may be overridden.
            if key.start_mark.index < node.start_mark.index:
                continue
            if str(key.value) in seen:
                raise InputError(
                    f"{self._path} sets {key.value!r} twice, again at line "
                    f"{key.start_mark.line + 1}. Keep one."
                )
            seen.add(str(key.value))

"""Where a model's or an adapter's files come from: a folder, or the hub at some revision."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from blind_earth.cache import cache_folder
from blind_earth.digests import digest, file_digest
from blind_earth.errors import InputError, ModelError
from blind_earth.experiment import with_home

SMALL_FILES = (".json", ".jinja", ".txt", ".model", ".tiktoken", ".py")
WEIGHT_FILES = (".safetensors", ".bin")
REPOSITORY = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(@\S+)?")


@dataclass(frozen=True)
class ModelFiles:
    """What a user named. `manifest` is the file that makes it a model, or an adapter."""

    name: str
    manifest: str
    folder: Path | None

    @classmethod
    def named(cls, name: str, manifest: str) -> ModelFiles:
        # Resolved here, on the driver: a worker may have another working directory.
        with contextlib.suppress(OSError, RuntimeError, ValueError):
            if (path := with_home(name)).is_dir():
                return cls(name, manifest, path.resolve())
        return cls(name, manifest, None)

    def identity(self) -> str | None:
        """The digest of a folder's files; None for a repository."""
        if self.folder is None:
            if not REPOSITORY.fullmatch(self.name):
                raise InputError(
                    f"{self.name!r} is neither a folder that exists nor a repository's name. "
                    f"Give the folder that holds {self.manifest}, or OWNER/NAME[@REVISION]."
                )
            return None
        try:
            self._require_manifest(self.folder)
            files = [
                file
                for file in self.folder.iterdir()
                if file.suffix in SMALL_FILES + WEIGHT_FILES and not file.name.startswith(".")
            ]
            return digest({file.name: _remembered_digest(file) for file in files if file.is_file()})
        except OSError as error:
            raise InputError(f"{self.name} cannot be read: {error}. Check its files.") from None

    def _require_manifest(self, folder: Path) -> None:
        if (folder / self.manifest).is_file():
            return
        if (folder / "adapter_config.json").is_file():
            raise InputError(
                f"{self.name} holds an adapter and no model. Name the model that it was trained "
                "on, and give this folder as its adapter."
            )
        raise InputError(
            f"The folder {self.name} has no {self.manifest}. Give the folder that "
            "save_pretrained wrote; with a cluster, it must be at the same path on every worker."
        )

    def resolve(self) -> str | None:
        """The commit that the name stands for now, or stood for last if the hub is out of reach."""
        if self.folder:
            return None
        from huggingface_hub import hf_hub_download

        repository, _, revision = self.name.partition("@")
        with self._hub():
            manifest = hf_hub_download(repository, self.manifest, revision=revision or None)
        return Path(manifest).parent.name

    def fetch(self, commit: str | None, weights: bool = False) -> Path:
        """A folder with the configuration and the tokenizer, and with the weights if asked."""
        if self.folder:
            self._require_manifest(self.folder)
            return self.folder
        folder = self._download(commit, [f"*{suffix}" for suffix in SMALL_FILES], ["*/*"])
        if not weights:
            return folder
        # Repositories often hold the same weights in several formats: take only one.
        for name in ("model.safetensors", "adapter_model.safetensors", "pytorch_model.bin",
                     "adapter_model.bin"):  # fmt: skip
            index = folder / f"{name}.index.json"
            files = (
                sorted(set(json.loads(index.read_bytes())["weight_map"].values()))
                if index.is_file()
                else [name]
            )
            if not all((folder / file).is_file() for file in files):
                self._download(commit, files)
            if all((folder / file).is_file() for file in files):
                return folder
        raise ModelError(
            f"No weights of {self.name} could be fetched. Check the network, and that the "
            "repository holds safetensors or PyTorch files; a GGUF file needs a server."
        )

    def _download(self, commit: str | None, only: list[str], skip: list[str] | None = None) -> Path:
        from huggingface_hub import snapshot_download

        repository = self.name.partition("@")[0]
        with self._hub():
            return Path(
                snapshot_download(
                    repository, revision=commit, allow_patterns=only, ignore_patterns=skip
                )
            )

    @contextlib.contextmanager
    def _hub(self) -> Iterator[None]:
        """Tell a wrong name from an outage."""
        from huggingface_hub.errors import HFValidationError

        try:
            yield
        except HFValidationError as error:
            raise InputError(f"{self.name!r} is no repository's name. {error}") from None
        except Exception as error:
            status = _http_status(error)
            if status == 404:
                raise InputError(
                    f"The hub has no {self.name} with a {self.manifest}, and no folder has that "
                    "name. Check the spelling, and the revision after @."
                ) from None
            if status in (400, 401, 403):
                raise InputError(
                    f"The hub does not give out {self.name} (status {status}), and no folder has "
                    "that name. Check the spelling. If it is gated or private, accept its terms "
                    "and set HF_TOKEN."
                ) from None
            raise ModelError(
                f"{self.name} is not in the cache and could not be downloaded "
                f"({type(error.__cause__ or error).__name__}). Check the network, the free disk "
                "space and HF_HUB_OFFLINE, and run the same command again.",
                transient=True,
            ) from None


def _http_status(error: BaseException | None) -> int | None:
    while error is not None:
        if (response := getattr(error, "response", None)) is not None:
            return int(response.status_code)
        error = error.__cause__
    return None


def _remembered_digest(file: Path) -> str:
    """Weights take seconds a gigabyte to hash, so each state of a file is hashed once."""
    stat = file.stat()
    state = [str(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
    memo = cache_folder() / "digests" / digest(state)
    with contextlib.suppress(OSError, ValueError):
        if re.fullmatch("[0-9a-f]{64}", known := memo.read_text()):
            return known
    found = file_digest(file)
    if file.suffix in WEIGHT_FILES:
        with contextlib.suppress(OSError):
            memo.parent.mkdir(parents=True, exist_ok=True)
            memo.write_text(found)
    return found

"""A model's files at settled revisions, and what transformers makes of them."""

import contextlib
import json
import logging
import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from blind_earth.errors import BlindEarthError, InputError
from blind_earth.models.local.files import ModelFiles


@cache
def quieten() -> None:
    """Workers share the user's terminal: no progress bars, advice or telemetry."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    from huggingface_hub.utils.tqdm import disable_progress_bars
    from transformers.utils import logging as transformers_logging

    with warnings.catch_warnings(action="ignore"):
        disable_progress_bars()
        transformers_logging.disable_progress_bar()
    if os.environ["TRANSFORMERS_VERBOSITY"] == "error":
        for library in ("transformers", "huggingface_hub", "peft", "accelerate"):
            logging.getLogger(library).setLevel(logging.ERROR)


@dataclass(frozen=True)
class Checkpoint:
    """Equal checkpoints load equal weights."""

    model: ModelFiles
    commit: str | None
    adapter: ModelFiles | None
    adapter_commit: str | None
    digests: tuple[str | None, str | None]
    """Of the model's and the adapter's folders, as the method knows them."""
    dtype: str
    trust_remote_code: bool
    random_seed: int | None = None
    """If set, the same network with fresh random weights: a control."""

    def config(self) -> Any:
        from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, AutoConfig

        with self._reading("configuration"):
            config = AutoConfig.from_pretrained(
                self.model.fetch(self.commit), trust_remote_code=self.trust_remote_code
            )
        own_code = "AutoModelForCausalLM" in (getattr(config, "auto_map", None) or {})
        if not own_code and type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING:
            raise InputError(
                f"{self.model.name} is a {config.model_type} model, which does not continue text. "
                "Name a causal language model."
            )
        return config

    def tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        folder = self.model.fetch(self.commit)
        # Fine-tuning often gives a base model its chat template, and saves it with the adapter.
        if self.adapter and ((own := self._adapter_folder()) / "tokenizer_config.json").is_file():
            folder = own
        with self._reading("tokenizer"):
            tokenizer = AutoTokenizer.from_pretrained(
                folder, trust_remote_code=self.trust_remote_code
            )
            if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
                raise ValueError("it has no vocabulary")
        return tokenizer

    def skeleton(self) -> Any:
        """The network without its weights."""
        import torch

        with torch.device("meta"):
            return self._from_config()

    def size(self, device: str) -> int:
        """The bytes that the weights will take."""
        import torch

        network = self.skeleton()
        width: float = getattr(torch, self.dtype).itemsize
        packed = getattr(network.config, "quantization_config", None)
        if isinstance(packed, dict) and device.startswith("cuda"):
            width = (packed.get("bits") or 4) / 8
        return round(sum(weight.numel() for weight in network.parameters()) * width)

    def network(self, place: str) -> Any:
        """Load the weights onto a device, or across all GPUs for `auto`."""
        import torch
        from transformers import AutoModelForCausalLM

        if self.random_seed is not None:
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(self.random_seed)
                return self._from_config().to("cuda" if place == "auto" else place).eval()
        for source, expected in zip((self.model, self.adapter), self.digests, strict=True):
            if source and source.folder and source.identity() != expected:
                raise InputError(
                    f"The files in {source.name} have changed since the run began, or differ on "
                    "this worker. Run the command again once they are at rest."
                )
        with self._reading("weights"):
            network, report = AutoModelForCausalLM.from_pretrained(
                self.model.fetch(self.commit, weights=True),
                device_map=None if place == "cpu" else place,
                output_loading_info=True,
                **self._options(),
            )
            # transformers fills these with random numbers and carries on.
            if missing := sorted(report["missing_keys"]):
                raise ValueError(f"{len(missing)} tensors are missing, such as {missing[0]}")
        return (self._adapted(network) if self.adapter else network).eval()

    def _options(self) -> dict[str, Any]:
        import torch

        # Eager attention is each model's own definition; the others skip details such as softcap.
        return {
            "dtype": getattr(torch, self.dtype),
            "attn_implementation": "eager",
            "trust_remote_code": self.trust_remote_code,
        }

    def _from_config(self) -> Any:
        from transformers import AutoModelForCausalLM

        config = self.config()
        with self._reading("configuration"):
            return AutoModelForCausalLM.from_config(config, **self._options())

    def _adapter_folder(self, weights: bool = False) -> Path:
        assert self.adapter
        folder = self.adapter.fetch(self.adapter_commit, weights)
        with self._reading("adapter"):
            kind = json.loads((folder / self.adapter.manifest).read_bytes()).get("peft_type")
        if kind != "LORA":
            raise InputError(f"{self.adapter.name} is a {kind} adapter. Give a LoRA adapter.")
        return folder

    def _adapted(self, network: Any) -> Any:
        from peft import PeftModel

        folder = self._adapter_folder(weights=True)
        with self._reading("adapter"):
            warnings.filterwarnings("error", ".*missing adapter keys")
            adapted = PeftModel.from_pretrained(network, folder)
            # Merging into half precision would round much of the adapter away.
            merge = self.dtype == "float32"
            return adapted.merge_and_unload() if merge else adapted.get_base_model()

    @contextlib.contextmanager
    def _reading(self, part: str) -> Iterator[None]:
        name = self.adapter.name if self.adapter and part == "adapter" else self.model.name
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        except (BlindEarthError, MemoryError):
            raise
        except Exception as error:
            if "trust_remote_code" in str(error) and not self.trust_remote_code:
                raise InputError(
                    f"{name} needs code of its own to run. If you have read that code and trust "
                    "it, add --trust-remote-code."
                ) from None
            cause = " ".join(str(error).split())[:300].rstrip(".")
            fix = (
                f"Check that it was trained on {self.model.name}."
                if part == "adapter"
                else "Check that its files are whole, and that transformers is recent enough."
            )
            raise InputError(f"The {part} of {name} cannot be loaded: {cause}. {fix}") from None

"""Recording hidden states or routing while a local model answers. This runs on workers."""

import contextlib
import inspect
import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor

from blind_earth.errors import InputError
from blind_earth.grid import Points
from blind_earth.models.local.engine.passes import PassOutput, decoder_layers
from blind_earth.models.local.prompts import Prompts, Tokens
from blind_earth.models.protocol import Activation, Arrays, RecordableLayers, RecordingSpec

_ROUTING_PARTS = ("experts", "router")
_EXPERT_COUNTS = ("num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts")


def recordable_layers(network: Any, kind: Activation, name: str) -> RecordableLayers:
    config, layers = network.config.get_text_config(), decoder_layers(network)
    if kind == "states":
        return RecordableLayers(tuple(range(config.num_hidden_layers)), config.hidden_size)
    experts = next(filter(None, (getattr(config, key, None) for key in _EXPERT_COUNTS)), 0)
    routed = tuple(
        number
        for number, layer in enumerate(layers)
        if any(name.rpartition(".")[2] in _ROUTING_PARTS for name, _ in layer.named_modules())
    )
    if not (routed and isinstance(experts, int) and experts > 1):
        raise InputError(
            f"{name} is a dense model: every token passes through all of its weights, so it has "
            "no routing to map. Name a mixture of experts, such as "
            "hf:ibm-granite/granite-3.1-1b-a400m-instruct, or try `blind-earth probe`."
        )
    recordable = [
        key
        for part in network.modules()
        for key in getattr(part, "_can_record_outputs", None) or ()
    ]
    flags = inspect.signature(network.forward).parameters
    if "router_logits" not in recordable and "output_router_logits" not in flags:
        raise InputError(
            f"{name} has experts, but does not report its routing (output_router_logits). "
            "Try a newer transformers, or another model."
        )
    return RecordableLayers(routed, experts)


def router_shares(scores: Tensor) -> Tensor:
    """Some routers, such as Gemma 4's, report probabilities under the name of logits."""
    scores = scores.float()
    scaled = (scores >= 0).all() and ((scores.sum(-1) - 1).abs() < 1e-3).all()
    return scores if scaled else scores.softmax(-1)


# Other models' hidden states begin with the embeddings.
_NO_EMBEDDINGS_REPORTED = ("mamba", "falcon_mamba", "rwkv")


class Recorder:
    """Takes what a spec asks for from inside each pass of one tile."""

    def __init__(self, spec: RecordingSpec, cells: int, name: str) -> None:
        self._spec, self._cells, self._name = spec, cells, name
        self._routed: tuple[int, ...] = ()
        self._top = 1
        self._first_state, self._width = 1, 0
        self._choices: dict[int, tuple[Tensor, Tensor]] = {}
        flag = "output_hidden_states" if spec.kind == "states" else "output_router_logits"
        self.outputs = {flag: True}
        """What transformers must return for it."""
        self.arrays: Arrays = {}

    @contextlib.contextmanager
    def attached(self, network: Any) -> Iterator[None]:
        """Listen to what the experts are told: routers differ in how logits become a choice."""
        self._first_state = int(network.config.model_type not in _NO_EMBEDDINGS_REPORTED)
        self._width = network.config.get_text_config().hidden_size
        with contextlib.ExitStack() as hooks:
            if self._spec.kind == "routing":
                self._routed = recordable_layers(network, "routing", self._name).layers
                self._top = getattr(network.config.get_text_config(), "num_experts_per_tok", 1)
                layers = decoder_layers(network)
                for number in self._spec.layers:
                    for name, part in layers[number].named_modules():
                        if name.rpartition(".")[2] == "experts":
                            hook = partial(self._note_choice, number)
                            hooks.enter_context(
                                part.register_forward_pre_hook(hook, with_kwargs=True)
                            )
            yield

    def _note_choice(
        self, layer: int, _: Any, given: tuple[Any, ...], named: dict[str, Any]
    ) -> None:
        told = [*given, *named.values()][1:]
        if len(told) == 2 and told[0].shape == told[1].shape and not told[0].is_floating_point():
            self._choices[layer] = told[0].flatten(0, -2), told[1].flatten(0, -2)

    def positions(self, prompts: Prompts, points: Points, tokens: list[Tokens]) -> list[list[int]]:
        """Which tokens of each prompt to watch."""
        if self._spec.at == "answer":
            return [[len(prompt) - 1] for prompt in tokens]
        return [prompts.coordinate_positions(*point) for point in points.each()]

    def take(self, cells: list[int], counts: list[int], result: PassOutput) -> None:
        """Called after each pass, with how many of `result.rows` belong to each cell."""
        starts, sizes = np.cumsum([0, *counts[:-1]]), np.array(counts, np.float32)
        for index, layer in enumerate(self._spec.layers):
            for name, tensor in self._read(layer, result).items():
                values = tensor.float().cpu().numpy()
                if name not in self.arrays:
                    shape = (len(self._spec.layers), self._cells, *values.shape[1:])
                    self.arrays[name] = np.full(shape, np.nan, np.float32)
                if len(values) > len(cells):
                    values = (np.add.reduceat(values, starts).T / sizes).T
                self.arrays[name][index, cells] = values

    def _state(self, layer: int, states: tuple[Tensor, ...]) -> Tensor:
        """A layer's output, by token. The last entry is the last layer's, after the final norm."""
        state = states[-1 if layer == len(states) - 2 else layer + self._first_state]
        if state.ndim != 3 or state.shape[-1] != self._width:
            raise InputError(
                f"Layer {layer} of {self._name} does not give one state of {self._width} units "
                "for each token. Leave it out with --layers, or try another model."
            )
        return state.flatten(0, 1)

    def _read(self, layer: int, result: PassOutput) -> dict[str, Tensor]:
        """One row for each watched token."""
        if self._spec.kind == "states":
            return {"state": self._state(layer, result.output.hidden_states)[result.rows]}
        reported = getattr(result.output, "router_logits", None) or ()
        if len(reported) != len(self._routed):
            raise InputError(
                f"{self._name} reports {len(reported)} routers for {len(self._routed)} layers of "
                "experts, so they cannot be matched. Try another model."
            )
        shares = router_shares(reported[self._routed.index(layer)].flatten(0, -2)[result.rows])
        if layer in self._choices:
            chosen, weights = (part[result.rows] for part in self._choices[layer])
        else:
            weights, chosen = shares.topk(self._top)
        weights = weights.float() / weights.float().sum(-1, keepdim=True)
        return {
            "weight": shares.new_zeros(shares.shape).scatter_add_(1, chosen.long(), weights),
            "entropy": -shares.xlogy(shares).sum(-1) / math.log(2),
        }

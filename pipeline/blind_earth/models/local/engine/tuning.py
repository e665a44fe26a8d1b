"""Small changes that make a float32 network faster on a CPU, and leave its arithmetic as it is."""

import contextlib
import copy
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn


def tune(network: Any) -> None:
    if network.device.type != "cpu" or network.dtype != torch.float32:
        return
    for module in network.modules():
        with contextlib.suppress(Exception):
            if type(module).__name__.endswith("RMSNorm"):
                _replace(module, _rms_norm, module, len(module.get_parameter("weight")))
            elif type(module).__name__.endswith("MLP"):
                _replace(module, _gated_mlp, _without_weights(module), 64)


def _rms_norm(module: Any, states: Tensor) -> Tensor:
    scale = torch.linalg.vector_norm(states, dim=-1, keepdim=True).square_()
    scale.div_(states.shape[-1]).add_(module.variance_epsilon).rsqrt_()
    return (states * scale).mul_(module.weight)  # type: ignore[no-any-return]


def _gated_mlp(module: Any, states: Tensor) -> Tensor:
    gate = nn.functional.silu(module.gate_proj(states), inplace=True)
    return module.down_proj(gate.mul_(module.up_proj(states)))  # type: ignore[no-any-return]


def _without_weights(mlp: Any) -> Any:
    """The same code round other projections, so that a trial reads no weights."""
    stand_ins = {"gate_proj": nn.LeakyReLU(2), "up_proj": nn.LeakyReLU(), "down_proj": nn.ELU()}
    twin = copy.copy(mlp)
    twin._modules = {name: stand_ins.get(name, part) for name, part in mlp._modules.items()}
    return twin


@torch.inference_mode()
def _replace(module: Any, leaner: Callable[..., Tensor], tried: Any, width: int) -> None:
    """Use a forward pass with fewer temporaries, if it gives what the module's own gives."""
    if len(inspect.signature(module.forward).parameters) != 1:
        return
    noise = torch.randn(1, 3, width, generator=torch.Generator().manual_seed(0))
    # Tiny inputs show an epsilon, and huge ones a clamp.
    states = noise * torch.tensor([1e-3, 1, 1e3])[:, None]
    own, ours = tried(states.clone()), leaner(tried, states)
    if ((own - ours).abs() <= 1e-5 * own.abs().amax(-1, keepdim=True)).all():
        module.forward = partial(leaner, module)

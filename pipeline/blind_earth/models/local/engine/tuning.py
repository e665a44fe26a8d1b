"""Small changes that make a float32 network faster on a CPU, and leave its arithmetic as it is."""

import contextlib
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn


def tune(network: Any) -> None:
    if network.device.type != "cpu" or network.dtype != torch.float32:
        return
    head = network.get_output_embeddings()
    for module in network.modules():
        kind = type(module)
        if kind is nn.Linear and module is not head:
            # The same matrix, stored column by column, is quicker for BLAS to take in.
            module.weight.data = module.weight.data.mT.contiguous().mT
        elif kind.__name__.endswith("RMSNorm"):
            _replace(module, _rms_norm, "weight")
        elif kind.__name__.endswith("MLP"):
            _replace(module, _gated_mlp, "gate_proj.weight")


def _rms_norm(module: Any, states: Tensor) -> Tensor:
    scale = torch.linalg.vector_norm(states, dim=-1, keepdim=True).square_()
    scale.div_(states.shape[-1]).add_(module.variance_epsilon).rsqrt_()
    return (states * scale).mul_(module.weight)  # type: ignore[no-any-return]


def _gated_mlp(module: Any, states: Tensor) -> Tensor:
    gate = nn.functional.silu(module.gate_proj(states), inplace=True)
    return module.down_proj(gate.mul_(module.up_proj(states)))  # type: ignore[no-any-return]


def _replace(module: Any, leaner: Callable[..., Tensor], sized_by: str) -> None:
    """Use a forward pass with fewer temporaries, if it gives what the module's own gives."""
    with contextlib.suppress(Exception), torch.inference_mode():
        if len(inspect.signature(module.forward).parameters) != 1:
            return
        width = module.get_parameter(sized_by).shape[-1]
        noise = torch.randn(1, 3, width, generator=torch.Generator().manual_seed(0))
        # Tiny inputs show an epsilon, and huge ones a clamp.
        states = noise * torch.tensor([1e-3, 1, 1e3])[:, None]
        own, ours = module(states), leaner(module, states)
        if ((own - ours).abs() <= 1e-5 * own.abs().amax(-1, keepdim=True)).all():
            module.forward = partial(leaner, module)

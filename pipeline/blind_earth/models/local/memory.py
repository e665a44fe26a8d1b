"""How much memory a model needs, how many workers can run it, and where its weights are held."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

from blind_earth.errors import InputError
from blind_earth.models.context import Slot
from blind_earth.models.local import machine
from blind_earth.models.local.checkpoint import Checkpoint, quantisation
from blind_earth.models.protocol import Call, Workers
from blind_earth.progress import logger

GB = 1e9
SMALL_PARAMETERS = 2e9
"""Above this, a model's weights stay in their files on a CPU, however much memory is free."""
LIBRARIES = 0.7 * GB
"""What a worker needs for torch, transformers and a small model's pass."""
LOADING_MARGIN = 1.1
CPU_TOKENS, LARGE_PASS_TOKENS = 800, 2048
"""Tokens in one pass. A small one stays in the cache, and a large one reads weights less often."""
MOST_STREAMING_WORKERS = 4
"""Each reads all the weights for every pass, so more cores become threads and not workers."""


class NoRoomError(InputError):
    """One worker's GPUs are too full for a model. Another's may not be."""


class Seat(NamedTuple):
    """The place of one copy."""

    number: int
    """For its slot: the number of its first GPU, as the worker counts them, or else its own."""
    takes: frozenset[str]
    """What no other copy on the machine may have: its GPUs' UUIDs, or else its number."""


@dataclass(frozen=True)
class Capacity:
    """What one machine has for a model, as one of its workers sees it."""

    copies: int
    """How many copies fit and can work at once: at least 1."""
    cores: int
    tile_cells: int
    gpus: tuple[Seat, ...] = ()
    """For each copy, if they are held on GPUs."""

    @property
    def seats(self) -> tuple[Seat, ...]:
        return self.gpus or tuple(Seat(n, frozenset([str(n)])) for n in range(self.copies))


class MachineSlots:
    """See `Slots`. `measure` runs on one worker of each machine, or of each set of its GPUs.

    `seen` names the GPUs that a worker sees. Unlike `measure`, it takes none of their memory.
    """

    def __init__(
        self,
        workers: Workers,
        measure: Callable[[], Capacity],
        seen: Callable[[], frozenset[str]] = frozenset,
    ) -> None:
        self._workers, self._measure, self._seen = workers, measure, seen
        self._by_worker: dict[str, Capacity | NoRoomError] = {}
        self._by_view: dict[tuple[str, frozenset[str]], Capacity | NoRoomError] = {}
        self._seats: dict[str, Seat] = {}
        self._left_out: set[NoRoomError] = set()
        self.tile_cells = 1

    def window(self, slot: Slot) -> int:
        # The second tile waits on the worker, so that it never idles for the driver.
        return 2

    def fill(self, taken: dict[Slot, str], hosts: Mapping[str, str], call: Call) -> None:
        refusals: dict[NoRoomError, str] = {}
        for address, host in hosts.items():
            if address in taken.values():
                continue
            capacity = self._capacity(address, host, call)
            if isinstance(capacity, NoRoomError):
                refusals.setdefault(capacity, address)
                continue
            workers = self._workers.grow(capacity.copies) or Counter(hosts.values())[host]
            beside = [self._seats[worker] for worker in taken.values() if hosts[worker] == host]
            used = {one for seat in beside for one in seat.takes}
            if free := [seat for seat in capacity.seats if used.isdisjoint(seat.takes)]:
                # Workers on other GPUs, which this one may not see, need cores too.
                sharing = workers if capacity.gpus else min(capacity.copies, workers)
                self._seats[address] = free[0]
                threads = max(1, capacity.cores // sharing)
                taken[Slot(address, free[0].number, threads, cores=capacity.cores)] = address
        for refusal, address in refusals.items():
            if not any(isinstance(one, Capacity) for one in self._by_view.values()):
                raise refusal
            if refusal not in self._left_out:
                self._left_out.add(refusal)
                logger.warning("The Dask worker %s is left out. %s", address, refusal)

    def _capacity(self, address: str, host: str, call: Call) -> Capacity | NoRoomError:
        if address not in self._by_worker:
            first = next((one for (at, _), one in self._by_view.items() if at == host), None)
            # Our own workers all see the same GPUs.
            if first and (self._workers.grow(1) or not _is_about_gpus(first)):
                return first
            view = host, call(address, self._seen)
            if view not in self._by_view:
                self._by_view[view] = call(address, partial(_or_no_room, self._measure))
                tiles = [c.tile_cells for c in self._by_view.values() if isinstance(c, Capacity)]
                self.tile_cells = min(tiles, default=1)
            self._by_worker[address] = self._by_view[view]
        return self._by_worker[address]


def _or_no_room(measure: Callable[[], Capacity]) -> Capacity | NoRoomError:
    try:
        return measure()
    except NoRoomError as error:
        return error


def _is_about_gpus(found: Capacity | NoRoomError) -> bool:
    return isinstance(found, NoRoomError) or bool(found.gpus)


@dataclass(frozen=True)
class Footprint:
    name: str
    dtype: str
    parameters: int
    weights: int
    """The bytes that they take if all are held in memory."""
    streams: bool = False
    """Whether the weights that find no room can be read from their files for each pass."""
    activations: int = 0
    """The bytes that a large pass takes, which depend on the widest layer."""

    @classmethod
    def of(cls, checkpoint: Checkpoint, device: str) -> Footprint:
        import torch

        network, mapped = checkpoint.skeleton(), checkpoint.is_mapped()
        is_control = checkpoint.random_seed is not None
        parameters = count_parameters(network)
        # A CPU without instructions for half precision keeps even those weights in float32.
        width = 4 if mapped and device == "cpu" else getattr(torch, checkpoint.dtype).itemsize
        weights = parameters * width
        if not is_control and _stays_packed(quantisation(network.config), device):
            weights = checkpoint.model.find_weights(checkpoint.commit).size
        return cls(
            checkpoint.model.name,
            checkpoint.dtype,
            parameters,
            weights,
            streams=mapped and (checkpoint.shared_noise or not is_control),
            activations=6 * 4 * LARGE_PASS_TOKENS * _widest_layer(network),
        )

    @property
    def whole(self) -> float:
        """What a worker needs to hold all the weights."""
        return self.weights * LOADING_MARGIN + LIBRARIES

    @property
    def least(self) -> float:
        return LIBRARIES + self.activations if self.streams else self.whole


def count_parameters(network: Any) -> int:
    return sum(one.numel() for one in network.parameters())


def _widest_layer(network: Any) -> int:
    """Of an embedding's rows only a few are looked up, and logits are made for few tokens."""
    from torch import nn

    vocabulary = len(network.get_input_embeddings().weight)
    sizes = {
        size
        for module in network.modules()
        for one in module.parameters(recurse=False)
        for size in (one.shape[-1:] if isinstance(module, nn.Embedding) else one.shape)
    }
    return int(max(sizes - {vocabulary}))


def _stays_packed(method: str | None, device: str) -> bool:
    """transformers expands some formats to the dtype, where a device has no kernels for them."""
    if method in ("fp8", "fbgemm_fp8"):
        return device.startswith("cuda") and machine.gpu_generation(device) >= (8, 9)
    if method == "mxfp4":
        return device.startswith("cuda") and all(map(find_spec, ("triton", "kernels")))
    return method not in (None, "compressed-tensors")


def choose_dtype(checkpoint: Checkpoint, device: str) -> str:
    """`checkpoint` is in float32. It stays so unless half precision gains much time or room."""
    if device == "cpu":
        return checkpoint.dtype
    if not quantisation(checkpoint.config()):
        model = Footprint.of(checkpoint, device)
        if model.parameters <= SMALL_PARAMETERS and _holds(model, max(_free(device).values())):
            return checkpoint.dtype
    return machine.half_precision(device)


def _free(device: str) -> dict[str, int]:
    """The free bytes of each device that the name stands for, the freest first."""
    each = {f"cuda:{index}": machine.free_on_gpu(index) for index in machine.gpus(device)}
    return dict(sorted(each.items(), key=lambda one: -one[1])) or {device: machine.free_memory()}


def freest(device: str) -> str:
    return next(iter(_free(device)))


def _holds(model: Footprint, free: int) -> bool:
    return free >= max(model.whole, model.least)


def _able(model: Footprint, free: dict[str, int]) -> dict[str, int]:
    """Those with room for a pass."""
    least = min(model.least, LIBRARIES + model.activations)
    return {one: size for one, size in free.items() if size >= least}


def capacity(model: Footprint, device: str) -> Capacity:
    """How many workers can run it at once. Raises InputError if not even one can."""
    if device.startswith("cuda"):
        return _capacity_of_gpus(model, device)
    is_small, cores = model.parameters <= SMALL_PARAMETERS, machine.cores()
    if model.least > (free := machine.free_memory()):
        raise InputError(_too_large(model, device, free))
    most = MOST_STREAMING_WORKERS if model.streams and not is_small else cores
    copies = min(cores, most, int(free // model.least)) if device == "cpu" else 1
    # About one pass, so that the last tiles of a slow model do not leave workers idle for long.
    tile = 180 if model.parameters < 4e9 else 90 if model.parameters < 40e9 else 45
    return Capacity(copies, cores, tile)


def _capacity_of_gpus(model: Footprint, device: str) -> Capacity:
    """A copy for each GPU that can hold one, or else one for all that have room for a pass."""
    free, uuids = _free(device), machine.gpu_uuids(device)
    groups = [[one] for one, size in free.items() if _holds(model, size)]
    if not groups:
        able = _able(model, free)
        if model.least > (usable := sum(able.values())):
            raise NoRoomError(_too_large(model, device, usable or max(free.values())))
        groups = [list(able)]
    numbered = [[machine.gpus(one)[0] for one in group] for group in groups]
    seats = tuple(Seat(group[0], frozenset(uuids[n] for n in group)) for group in numbered)
    return Capacity(len(seats), machine.cores(), 1800, seats)


def _too_large(model: Footprint, device: str, free: int) -> str:
    halves = model.dtype == "float32" and not model.streams
    return (
        f"{model.name} needs about {model.least / GB:.1f} GB of memory in {model.dtype}, and "
        f"{device} has {max(free, 0) / GB:.1f} GB free."
        f"{' Try --dtype bfloat16, which halves it.' * halves} Free some memory, or use a "
        "smaller or a hosted model."
    )


def place(model: Footprint, device: str, slot: int) -> dict[str, int]:
    """The devices that hold a slot's weights, with their free bytes. The first has the states."""
    free = _free(device)
    first = next(iter(free))
    for one in (f"cuda:{slot}", first):
        if _holds(model, free.get(one, 0)):
            return {one: free[one]}
    return _able(model, free) or {first: free[first]}


def room(model: Footprint, free: Mapping[str, int], workers: int) -> dict[str, int]:
    """The bytes of weights that each device may keep, if so many workers share the machine."""
    if "cpu" in free:
        is_small = model.parameters <= SMALL_PARAMETERS
        keeps = model.streams and is_small and workers * model.whole <= free["cpu"]
        return {"cpu": round(model.whole) if keeps else 0}
    # A tenth is left for logits, recorded states and the allocator's gaps.
    spare = model.activations + LIBRARIES
    return {device: round(0.9 * size - spare) for device, size in free.items()}

"""What a user should know before a local model starts: its download, and how it could be faster."""

from collections.abc import Iterator

from blind_earth.errors import BlindEarthError
from blind_earth.method import Method, Pins
from blind_earth.models.local import machine
from blind_earth.models.local.files import ModelFiles

LONG_RUN = 8e12
"""Bytes of weights times cells. That takes about five minutes on two cores."""


def merges_adapter(method: Method, pins: Pins | None) -> bool:
    """Format version 1 merged an adapter into float32 weights, and had no pin to say so."""
    if not (pins and method.adapter):
        return False
    return pins.dtype == "float32" and "adapter" not in pins.details


def advise(
    files: ModelFiles, method: Method, pins: Pins | None, cells: int, device: str | None
) -> Iterator[str]:
    if pins and pins.dtype != "float32" and "arithmetic" not in pins.details:
        yield (
            f"This method was pinned with everything in {pins.dtype}, and goes on so. With "
            "--edition NAME, every cell is asked again with more exact arithmetic."
        )
    if merges_adapter(method, pins):
        yield (
            "This method was pinned with its adapter merged into the weights, and goes on so. That "
            "takes more memory, and is wrong for an adapter on tied embeddings. With --edition "
            "NAME, every cell is asked again without merging."
        )
    try:
        weights = files.find_weights(pins.revision if pins else files.resolve())
    except BlindEarthError as error:
        yield str(error)
        return
    if weights.download:
        yield str(weights.download)
    is_long = weights.size * cells >= LONG_RUN and not method.dtype
    if is_long and machine.would_gain_from_bfloat16(device):
        yield (
            "This processor has bfloat16 instructions, so --dtype bfloat16 would be about 1.5 "
            "times as fast. It rounds the answers a little, and counts as another method."
        )

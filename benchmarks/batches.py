"""A million requests through the batch tier: a 0.5° map of four single samples.

    python -m benchmarks.batches

The command runs against the tests' scripted server, which answers each batch at once.
"""

import tempfile
from pathlib import Path

from benchmarks.managing import measured
from benchmarks.processor import processor
from blind_earth import open_map
from tests.support.batch_server import BatchServer
from tests.support.server import reply

LAND = reply("Land")


class Count:
    """In place of the server's list of requests, which would take gigabytes."""

    def __init__(self) -> None:
        self.count = 0

    def append(self, request: object) -> None:
        self.count += 1


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, BatchServer(lambda request: LAND) as server:
        server.billed = Count()
        model = "compatible:m", "--base-url", server.url, "--mode", "sample", "--samples", 4
        flags = "--step", 0.5, "--tier", "batch", "--name", "m", "--no-prefect", "--no-report"
        seconds, peak = measured("draw", *model, *flags, "--out", folder)
        assert (open_map(Path(folder, "maps/m.tif")).samples == 4).all()
        print(processor())
        print(f"{server.billed.count:,} requests in {len(server.batches)} batches: {seconds:.0f} s")
        print(f"The driver's peak memory: {peak:.2f} GB (target: under 1)")


if __name__ == "__main__":
    main()

"""The driver at 6.5 million cells: the 0.1° globe from a model that answers at once.

python -m benchmarks.scale
"""

import resource
import tempfile
import time

from blind_earth import Experiment, stages
from blind_earth.survey.progress import Progress
from tests.support.replay import Replay


def main():
    with tempfile.TemporaryDirectory() as out:
        experiment = Experiment(models="hf:replay", grid={"step": 0.1}, out=out, report=False)
        for label in ("drawn", "rebuilt from the ledger"):
            start = time.perf_counter()
            (drawn,) = stages.run(experiment, Progress(), opener=Replay().opener).maps
            print(f"{drawn.done:,} cells {label} in {time.perf_counter() - start:.0f} s")
        ledger = (experiment.out / "answers.sqlite").stat().st_size
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"Driver's peak memory: {peak:.0f} MB. Ledger: {ledger / drawn.size:.0f} bytes a cell.")


if __name__ == "__main__":
    main()

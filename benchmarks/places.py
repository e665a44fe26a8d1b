"""Whether time grows in line with the places, views included, with a model that answers at once.

    python -m benchmarks.places [FEW]

Each size is drawn and scored by a process of its own, whose workers' memory counts too.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from benchmarks.processor import processor
from benchmarks.replay import Replay
from blind_earth import Experiment
from blind_earth.answers.records import Answers, Status
from blind_earth.commands.draw import draw_experiment
from blind_earth.geography.place_files import places_named
from blind_earth.grid import MICRO
from blind_earth.models.protocol import Outcome
from blind_earth.progress import Progress


class Locator(Replay):
    """It puts each place a few degrees from where it is."""

    def ask(self, method, pins, points, draws, context):
        answers = Answers.unasked(points, 1)
        answers.status[:], answers.logprobs[:] = Status.MEASURED, 0
        lat, lon = points.lat / MICRO, points.lon / MICRO
        said = np.column_stack(
            [lat * 0.9 + 3 * np.sin(lon * 99), lon * 0.97 + 3 * np.sin(lat * 99)]
        )
        answers.values.update(enumerate(said))
        return Outcome(answers)


def draw(question, table):
    model = Locator() if question == "where" else Replay()
    fields = {"grid": {"points": table}, "analysis": {"score": True}, "out": f"{table}-{question}"}
    experiment = Experiment(models="hf:instant", questions=question, **fields)
    (drawn,) = draw_experiment(experiment, Progress(), opener=model.opener).maps
    assert drawn.cells["measured"] == drawn.size


def write_table(path, count):
    towns, random = places_named("towns:10000"), np.random.default_rng(0)
    near = towns[random.integers(towns.size, size=count)]
    lat, lon = (one / MICRO + random.uniform(-0.3, 0.3, count) for one in (near.lat, near.lon))
    names = [f"{name} {number}" for number, name in enumerate(near.names)]
    columns = {"name": names, "country": near.countries, "lat": lat, "lon": lon.clip(-180, 180)}
    pd.DataFrame(columns).round(4).to_csv(path, index=False)


def measured(question, table):
    """Seconds, and the most megabytes of all its processes together."""
    code = "import sys; from benchmarks.places import draw; draw(*sys.argv[1:])"
    start, most = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-c", code, question, str(table)])
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            most = max(most, sum(one.memory_full_info().pss for one in family))
        time.sleep(0.2)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return time.perf_counter() - start, most / 1e6


def main(few=10_000):
    print(processor())
    with tempfile.TemporaryDirectory() as folder:
        tables = {count: Path(folder, f"{count}.csv") for count in (int(few), 10 * int(few))}
        for count, path in tables.items():
            write_table(path, count)
        for question in ("land", "where"):
            found = {count: measured(question, path) for count, path in tables.items()}
            for count, (seconds, memory) in found.items():
                print(f"{question}, {count:,} places: {seconds:.1f} s, {memory:,.0f} MB")
            (short, _), (long, _) = found.values()
            print(f"  {long / short:.1f} times as long (target: at most 12, and under 1,000 MB)")


if __name__ == "__main__":
    main(*sys.argv[1:])

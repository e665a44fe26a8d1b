import gc
import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from blind_earth.execution.cluster import NO_HOUSEKEEPING

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# With torch and Prefect loaded, the usual threshold spends much of the suite on collecting.
gc.set_threshold(100_000)

# No test may reach a developer's own Prefect server or spend their keys.
for name in list(os.environ):
    if name.startswith(("PREFECT_", "AWS_")) or name.endswith("_API_KEY"):
        del os.environ[name]
for name, value in NO_HOUSEKEEPING.items():
    os.environ[f"DASK_{name.upper().replace('.', '__').replace('-', '_')}"] = str(value)
os.environ.update(DO_NOT_TRACK="1", HF_HUB_DISABLE_TELEMETRY="1", AWS_EC2_METADATA_DISABLED="true")

# No test cuts the power, so none need wait for a disk: SQLite and other processes included, if
# there is a folder in memory that is roomy and lets programs run.
MEMORY = Path("/dev/shm")
os.fsync = os.fstat
if (
    os.access(MEMORY, os.W_OK)
    and shutil.disk_usage(MEMORY).free > 12e9
    and not os.statvfs(MEMORY).f_flag & os.ST_NOEXEC
):
    os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(MEMORY))


@pytest.fixture(scope="session")
def frozen():
    return SimpleNamespace(modules=0)


@pytest.fixture(autouse=True)
def quick_collections(frozen):
    """Releasing a local model collects garbage, which need not search all libraries each time."""
    if len(sys.modules) > frozen.modules + 20:
        frozen.modules = len(sys.modules)
        gc.collect()
        gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    os.environ["BLIND_EARTH_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture
def captured(capsys, tmp_path, monkeypatch):
    """Call a function that returns an exit status, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(function, *arguments):
        capsys.readouterr()
        status = function(*arguments)
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return call


@pytest.fixture
def cli(captured):
    """Run a command in this process."""
    from blind_earth_flows.cli import run

    return lambda *arguments: captured(run, list(map(str, arguments)))


@pytest.fixture(scope="session")
def thread_cluster():
    import dask
    from distributed import LocalCluster

    dask.config.set(NO_HOUSEKEEPING)
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=False,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    ) as cluster:
        yield cluster


@pytest.fixture
def client(thread_cluster):
    """The caller's own Dask client, which spares a test the start of worker processes."""
    from distributed import Client

    with Client(thread_cluster) as client:
        yield client


@pytest.fixture
def server():
    from tests.support.server import Server

    with Server() as server:
        yield server


@pytest.fixture
def draw(captured, client, server):
    """Draw a model of the scripted server, at 30° unless the flags say otherwise."""
    from tests.support.drawing import run_draw

    def call(*flags, models=("compatible:stand-in",)):
        step = [] if {"--step", "--points", "where"} & set(flags) else ["--step", 30]
        words = ["--base-url", server.url, *step, "--no-prefect", "--no-report", *flags]
        return captured(run_draw, models, list(map(str, words)))

    return call


@pytest.fixture(scope="session")
def s3_endpoint():
    from tests.support.s3 import s3_server

    with s3_server() as endpoint:
        yield endpoint


@pytest.fixture
def bucket(s3_endpoint, monkeypatch):
    from tests.support.s3 import Bucket, settings

    for name, value in settings(s3_endpoint).items():
        monkeypatch.setenv(name, value)
    return Bucket(s3_endpoint)

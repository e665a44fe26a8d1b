import re
import subprocess
import sys

import pytest

from blind_earth.atlas.folder import Atlas
from tests.support.programs import blind_earth


@pytest.fixture(autouse=True)
def nothing_starts(monkeypatch):
    monkeypatch.setattr("blind_earth_flows.server.connect", lambda: pytest.fail("Prefect started"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--step", "7"], "7 does not divide"),
        (["--step", "0"], "no cell size"),
        (["--step", "nan"], "no cell size"),
        (["--step", "wide"], "wide"),
        (["--step", "0.01"], "the limit is 100,000,000"),
        (["--step", "0.05", "--adaptive"], "--adaptive takes up to"),
        (["--bbox", "-10,20,10,0"], "upside down"),
        (["--bbox=1,2,3"], "west,south,east,north"),
        (["--stpe", "2"], "--step"),
        (["gpt-4"], "provider:name"),
        (["--experiment", "absent.yaml"], "absent.yaml"),
        (["--name", "../up"], "cannot name a map"),
        (["hf:a/b", "hf:a/c", "--name", "same"], "Two maps would be called 'same'"),
        (["--budget", "-1"], "budget cannot be -1"),
        (["--base-url", "http://127.0.0.1:1"], "has no effect on hf:"),
        (["--truth", "absent.gpkg"], "absent.gpkg"),
        (["--workers", "2", "--scheduler", "tcp://127.0.0.1:1"], "workers"),
        (["mistral:x", "--base-url", "http://127.0.0.1:1", "--price", "0,0"], "MISTRAL_API_KEY"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(cli, tmp_path, arguments, message):
    result = cli("draw", *arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert list(tmp_path.iterdir()) == []


def test_an_unwritable_folder_is_refused(cli, tmp_path):
    (tmp_path / "file").touch()
    result = cli("draw", "--out", "file/atlas")
    assert result.status == 2
    assert "file/atlas cannot be written" in result.err


def test_a_damaged_ledger_is_refused(cli, tmp_path):
    (tmp_path / "answers.sqlite").write_text("not a database, " * 20)
    result = cli("draw", "--out", tmp_path)
    assert result.status == 2
    assert "damaged" in result.err


def test_a_missing_extra_names_its_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    result = cli("draw")
    assert result.status == 2
    assert "[local]" in result.err


def test_a_busy_atlas_is_told_before_prefect_starts(tmp_path):
    with Atlas(tmp_path).lock():
        result = blind_earth("draw", "--out", tmp_path)
    assert result.returncode == 3
    assert result.stderr.startswith(f"Stopped: The atlas {tmp_path} is busy")


@pytest.mark.parametrize("command", [[], ["draw"], ["score"], ["probe"]])
def test_help_imports_nothing_heavy(command):
    script = (
        "import sys; from blind_earth_flows.cli import run; run(sys.argv[1:]);"
        "sys.exit(sorted({'prefect', 'torch', 'dask', 'pandas', 'rasterio'} & {*sys.modules}) or 0)"
    )
    result = subprocess.run([sys.executable, "-c", script, *command, "--help"], capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
    assert b"Usage" in result.stdout


@pytest.mark.parametrize(
    ("flag", "meant"),
    [
        ("--stpe", "--step"),
        ("--rmp", "--rpm"),
        ("--output", "--out"),
        ("--conc", "--concurrency"),
        ("-bbox", "--bbox"),
        ("--noreport", "--no-report"),
        ("--notaton", "--notation"),
        ("--api-key=sk-secret", "--api-key-env"),
        ("--revision", None),
        ("--version-tag", None),
        ("--resolution", None),
        ("--location", None),
        ("--condition", None),
        ("--report", None),
        ("--no-score", None),
        ("--model", None),
    ],
)
def test_an_unknown_flag_gets_only_a_near_match(cli, flag, meant):
    result = cli("draw", flag, "1")
    assert result.status == 2
    assert f"Unknown option: {flag.partition('=')[0]}." in result.err
    assert re.findall(r"Did you mean (\S+)\?", result.err) == [meant] * bool(meant)
    assert "`blind-earth draw --help`" in result.err


def test_an_unknown_key_gets_only_a_near_match(cli, tmp_path):
    (tmp_path / "e.yaml").write_text("region: Africa")
    assert "'region' is no known key. Use one of:" in cli("plan", "--experiment", "e.yaml").err

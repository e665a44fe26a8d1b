"""A program written against a release keeps working: additions pass, and removals fail.

tests/releases holds each release's interface, by the commit that it was taken from.
Never rewrite one: add another, from the file `interface.txt` that this test leaves in its
temporary folder.
"""

from tests.support import interface
from tests.support.interface import REQUIRED
from tests.support.programs import ROOT


def broken(released, today):
    gone = {line for line in released - today if not line.endswith(REQUIRED)}
    newly_required = {
        line
        for line in today - released
        if line.endswith(REQUIRED) and line.partition(":")[0] in released
    }
    return sorted(gone | newly_required)


def test_only_a_removal_or_a_new_requirement_is_a_break():
    released = {"f", "f: a", f"f: a{REQUIRED}"}
    assert broken(released, {"f", "f: a", "f: b", "g", f"g: c{REQUIRED}"}) == []
    assert broken(released, {"f"}) == ["f: a"]
    assert broken(released, released | {f"f: b{REQUIRED}"}) == [f"f: b{REQUIRED}"]


def test_all_that_a_release_offered_is_still_there(cli, client, server, tmp_path):
    today = {
        *interface.command_lines(),
        *interface.experiment_lines(),
        *interface.name_lines(),
        *interface.python_lines(),
        *interface.result_lines(cli, server, tmp_path),
    }
    (tmp_path / "interface.txt").write_text("".join(f"{line}\n" for line in sorted(today)))
    releases = list((ROOT / "tests/releases").glob("*.txt"))
    assert releases
    for release in releases:
        assert broken(set(release.read_text().splitlines()), today) == [], release.name

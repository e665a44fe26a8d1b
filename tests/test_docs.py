"""The manual's examples run, and its links lead somewhere.

A page's blocks run in order, in one folder. A YAML or CSV block that begins with `# NAME` is saved
under that name, and any other YAML is drawn. A command must exit with 0, unless its comment says
"exits with N".
"""

import re
import shlex
from contextlib import nullcontext
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from tests.support import manual
from tests.support.programs import ROOT
from tests.support.tiny import tiny_model

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
NOTES = ["CHANGELOG.md", *sorted(str(n.relative_to(ROOT)) for n in ROOT.glob("data/*/README.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

NOT_RUN = {
    "make": "It installs packages, runs this suite, or serves until Ctrl-C.",
    ".ci/run": "It installs programs and runs this suite.",
    "pip": "It reaches the package index.",
    "prefect": "It needs a real Prefect server.",
    "export": "It names that server.",
    "dask": "It serves until Ctrl-C. The tests' own cluster takes its place.",
    ".venv/bin/python": "A benchmark takes minutes.",
}
SOURCE_EXCERPTS = "docs/architecture.md"
"""Its Python blocks are parts of modules, and no programs."""

USES_LOCAL_MODEL = re.compile(r"hf:|Experiment\(|(draw|plan) +(--|#)|^questions:", re.MULTILINE)
"""The other pages are spared torch."""

ASKING = {"draw", "experts", "probe"}
REPORTING = ASKING | {"import", "score", "compare", "edit", "remove", "merge"}


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def coarse_step(words):
    """The largest of a few steps that divides the command's box."""
    box = next((word[7:].split(",") for word in words if word.startswith("--bbox=")), ())
    if "--experiment" in words:
        file = Path(words[words.index("--experiment") + 1])
        box = yaml.safe_load(file.read_bytes()).get("grid", {}).get("bbox", box)
    # A region and a probe's folds need more than the eight cells of 90°.
    steps = (30,) if {"--region", "probe"} & set(words) else (90, 10, 2)
    return next(step for step in steps if all(float(edge) % step == 0 for edge in box))


def few_sites(words):
    if "--points" in words:
        return []
    return ["--points", "towns:2"] if "where" in words else ["--step", coarse_step(words)]


def quickened(words):
    """With few sites, and without Prefect or the report, which `report` still makes."""
    if "--step" in words:
        at = words.index("--step")
        words = words[:at] + words[at + 2 :]
    words = [re.sub(r"^(towns|even):\d+$", r"\1:8", word) for word in words]
    flags = [*few_sites(words), "--no-prefect"] if words[0] in ASKING else []
    return words + flags + ["--no-report"] * (words[0] in REPORTING)


def run_line(line, cli):
    match shlex.split(line, comments=True):
        case ["blind-earth", *words]:
            done = cli(*quickened(words))
            expected = re.search(r"# exits with (\d+)", line)
            assert done.status == (int(expected[1]) if expected else 0), f"{line}\n{done.err}"
        case ["echo", text, ">>", file]:
            with Path(file).open("a") as opened:
                print(text, file=opened)
        case [program, *_]:
            assert program in NOT_RUN, f"Run this line, or say in NOT_RUN why not: {line}"


def run_block(language, code, cli, variables):
    if language == "sh":
        for line in code.replace("\\\n", "").splitlines():
            run_line(line, cli)
    elif language == "python":
        exec(re.sub(r'grid=\{"step": [\d.]+\}', 'grid={"step": 90}, report=False', code), variables)
    elif named := re.match(rf"# (\S+\.{language})\n", code):
        Path(named[1]).write_text(code, encoding="utf-8")
    elif language == "yaml":
        Path("example.yaml").write_text(code, encoding="utf-8")
        run_line("blind-earth draw --experiment example.yaml", cli)
    else:
        assert not re.search("^blind-earth ", code, re.MULTILINE)


@pytest.fixture(scope="module")
def local_model(tmp_path_factory):
    """A mixture of experts, so that `experts` takes it too."""
    return tiny_model(tmp_path_factory.mktemp("local") / "model", "granitemoe")


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, cli, client, tmp_path, monkeypatch, request):
    blocks = BLOCK.findall(read(page))
    blocks = [block for block in blocks if (page, block[0]) != (SOURCE_EXCERPTS, "python")]
    examples = "".join(code for language, code in blocks if language)
    table = "".join(code for language, code in blocks if language == "csv")
    folder = tmp_path / "clone"
    folder.mkdir()
    model = USES_LOCAL_MODEL.search(examples) and request.getfixturevalue("local_model")
    manual.furnish(folder, examples, model)
    monkeypatch.chdir(folder)
    tried, variables = manual.refuse_other_addresses(monkeypatch), {}
    with (
        manual.Web(examples, table) as web,
        manual.hub_of(model, tmp_path / "hub", monkeypatch) if model else nullcontext(),
    ):
        manual.move_providers(monkeypatch, web.url)
        origin = web.url.removesuffix("/v1")
        ours = {"http": origin, "https": origin, "tcp": client.scheduler.address}
        if "s3://" in examples:
            ours["s3"] = request.getfixturevalue("bucket").url
        for language, code in blocks:
            moved = re.sub(r"(\w+)://[\w.:-]+", lambda address: ours[address[1]], code)
            run_block(language, moved, cli, variables)
    assert not tried


def anchors(file):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)$", BLOCK.sub("", read(file)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES + NOTES)
def test_each_relative_link_resolves(page):
    broken = []
    for link in re.findall(r"\]\(([^)]+)\)", BLOCK.sub("", read(page))):
        url = urlsplit(link)
        target = (ROOT / page).parent / url.path if url.path else ROOT / page
        if url.scheme:
            continue
        if not target.exists() or (url.fragment and url.fragment not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_readme_links_to_every_page():
    assert [
        page for page in [*PAGES[1:], "CHANGELOG.md"] if f"]({page})" not in read("README.md")
    ] == []

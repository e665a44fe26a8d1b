"""What a paper takes from an atlas: its tables, its methods and its experiment files."""

import json
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt

import blind_earth
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import Map
from blind_earth.commands.describe import describe
from blind_earth.paper.methods import methods_text
from blind_earth.paper.tables import marked_up
from blind_earth.scoring.rows import TextTable
from blind_earth.spec.method import Method, Pins
from blind_earth.spec.question import Question
from tests.support.painted import noise, paint_map
from tests.support.programs import ROOT, needs
from tests.support.server import named, replying

TITLES = [
    r"50% & $5 #1 a_b {x} ~ ^ \end{tabular} \\",
    "[base] *star* <b>|x|</b> `code` &amp;",
    "* Łódź “é” 2° · ą þ 通义 Я 🙂 e\u0301 ǖ",
    "007",
]
TABLE = TextTable(["Map {0}", "[%]"], [[title, "1.50"] for title in TITLES], foot=TITLES[0])


def test_markdown_keeps_each_title_as_text():
    tokens = MarkdownIt().enable("table").parse(marked_up(TABLE, "markdown"))
    cells = ["".join(part.content for part in one.children) for one in tokens if one.children]
    assert cells == [*TABLE.header, *(cell for line in TABLE.lines for cell in line), TABLE.foot]


@pytest.mark.slow
def test_latex_compiles_whatever_the_titles_hold(tmp_path):
    needs(shutil.which("pdflatex"), "pdflatex is not installed")
    every_letter = "".join(map(chr, [*range(32, 0x250), *range(0x2000, 0x2070)]))
    letters = TextTable(["Letters"], [[part] for part in re.findall(".{1,30}", every_letter)])
    body = "".join(marked_up(one, "latex") for one in (TABLE, letters))
    text = r"\documentclass{article}\usepackage{booktabs}\begin{document}%s\end{document}"
    (tmp_path / "a.tex").write_text(text % body, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "a.tex"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0
    assert r"\toprule" in body and r"Map \{0\}" in body


def scores(count):
    figures = "0.857 (0.809 to 0.897)", "80.7% (76.7 to 84.6)", "57.4% (49.7 to 65.2)"
    lines = [["mistral-small-24b", "baseline", *figures]] * count
    return TextTable(["Map", "Rank", "AUC", "Debiased", "Accuracy"], lines, foot="Scores.")


def test_a_long_latex_table_comes_in_parts():
    parts = marked_up(scores(148), "latex").split("\\clearpage\n")
    assert [one.count("mistral") for one in parts] == [37] * 4
    assert r"\caption{Part 4 of 4. Scores.}" in parts[3] and r"\centering" in parts[3]


@pytest.mark.slow
def test_latex_tables_fit_the_page(tmp_path):
    needs(shutil.which("pdflatex"), "pdflatex is not installed")
    wide = TextTable(["A"] * 6, [["South America", *["57.4% (49.7 to 65.2)"] * 5]] * 50)
    tables = scores(80), wide, TextTable(["A"], [["b"]] * 2400)
    body = "".join(marked_up(one, "latex") for one in tables)
    text = r"\documentclass{article}\usepackage{booktabs}\begin{document}%s\end{document}"
    (tmp_path / "a.tex").write_text(text % body)
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and not re.findall("Overfull.*|Float too large", done.stdout)


@pytest.fixture
def paper(draw, server):
    server.handler = replying(lambda request: "120 m" if "metres" in request.prompt else "Land")
    sampled = ["--mode", "sample", "--samples", 2]
    assert draw(*sampled, "--name", "adaptive", "--step", 15, "--adaptive", "--score").status == 0
    assert (
        draw(
            "--question", "elevation", "--points", "towns:9", "--bbox=0,0,180,90", "--score"
        ).status
        == 0
    )
    assert draw(*sampled, "--name", "part", "--edition", "b", "--max-requests", 12).status != 0
    paint_map(Atlas(Path("atlas")), "theirs", noise(), kind="imported")
    return {path.name: path.read_text() for path in describe("atlas", Path("paper"))[0]}


def test_the_methods_are_true_of_each_map_and_its_files_ask_nothing(paper, server, draw):
    sections = paper["methods.md"].split("\n### ")[1:]
    facts = ["drawn adaptively", "2 samples", "ETOPO5", "It is incomplete", "are not recorded"]
    assert sorted([fact for fact in facts if fact in one] for one in sections) == [
        ["2 samples", "It is incomplete"],
        ["ETOPO5"],
        ["are not recorded"],
        ["drawn adaptively", "2 samples"],
    ]
    assert re.findall(r"@misc\{(\w+)", paper["references.bib"]) == [
        *("blindearth", "naturalearth", "etopo5", "geonames")
    ]
    assert not re.search(rf"127\.0\.0\.1|{re.escape(str(Path.cwd()))}", "".join(paper.values()))
    assert "part is left out" in paper["experiment.yaml"]
    before, maps = len(server.requests), set(Path("atlas/maps").iterdir())
    for name in ("experiment.yaml", "experiment-2.yaml"):
        fields = yaml.safe_load(paper[name])
        fields["models"][0]["base_url"] = server.url
        Path("paper/again.yaml").write_text(json.dumps(fields | {"report": False}))
        assert [one.asked for one in blind_earth.draw("paper/again.yaml").maps] == [0]
    assert (len(server.requests), set(Path("atlas/maps").iterdir())) == (before, maps)


def test_the_file_asks_nothing_whatever_became_of_its_map(draw, server, cli):
    server.handler = named("real-2026")
    flags = "--step", 90, "--served-model", "real-2026", "--edition", "june", "--out", "data/atlas"
    assert draw(*flags, "--name", "a").status == 0
    path = describe("data/atlas", Path("paper"))[0][2]
    fields = yaml.safe_load(path.read_text())
    assert fields["out"] == "../data/atlas"
    fields["models"][0]["base_url"] = server.url
    path.write_text(json.dumps(fields | {"report": False}))
    before = len(server.requests)

    def drawn():
        blind_earth.draw(path)
        (one,) = map(Map.open, Atlas(Path("data/atlas")).map_paths())
        assert (one.tags.title, one.tags.method.model) == (
            "real-2026 · june",
            "compatible:real-2026",
        )
        assert len(server.requests) == before
        return one

    assert drawn().name == "a"
    assert cli("edit", "data/atlas/maps/a.tif", "--name", "b", "--no-report").status == 0
    one = drawn()
    assert one.name == "b"
    one.path.unlink()
    assert drawn().name == "a"


def test_tables_of_one_name_get_a_file_each_and_log_makes_no_second_question(draw, server):
    server.handler = replying(lambda request: "120")
    question = "--prompt", "People at {coordinates}?", "--range", "1,1000"
    for folder, rows in (("y23", "1,2"), ("y24", "1,2\n3,4\n80,4")):
        Path(folder).mkdir()
        (table := Path(folder, "sites.csv")).write_text(f"lat,lon\n{rows}\n")
        asked = *question, "--points", table, "--bbox=0,0,10,10", "--name", folder
        for log in ([], ["--log"])[folder == "y24" :]:
            assert draw(*asked, *log, models=[f"compatible:{folder}"]).status == 0
    texts = {path.name: path.read_text() for path in describe("atlas", Path("paper"))[0]}
    assert "experiment-2.yaml" in texts and "Question 2" not in texts["methods.md"]
    assert "2 places within 0° N to 10° N, 0° E to 10° E" in texts["methods.md"]


def test_an_atlas_elsewhere_must_be_named(captured, tmp_path_factory):
    root = tmp_path_factory.mktemp("secret") / "atlas"
    pins = Pins(mode="logprobs", question=Question().in_form("chat"))
    paint_map(Atlas(root), "a", noise(), pins=pins)
    paths, (note,) = describe(root, Path("paper"))
    text = paths[2].read_text()
    assert "--out" in note and "--out" in text and "secret" not in text


def test_the_methods_count_the_cells_within_a_region_and_name_the_lakes(captured):
    atlas, labels = Atlas(Path("atlas")), tuple("abcdefg")
    one = paint_map(atlas, "a", noise(), kind="imported", region="land", region_id="land")
    one = replace(one, tags=one.tags.model_copy(update={"labels": labels}))
    row = {"truth": "Natural Earth 1:10m land", "step": 10, "answer": "binary"}
    text = methods_text([one], {"a": row | {"unranked": None, "notes": None}})
    assert "648 cells of 10°, 212 of them within land" in text
    assert "a, b, c, d, e, f, g" in text and "land, lakes as land." in text


def test_a_local_model_is_pinned_to_its_commit(tmp_path):
    from tests.pipeline.test_stored_formats import restored

    folder = restored("format-2", tmp_path)
    files = describe(folder / "atlas", folder / "paper")[0][2:]
    pinned = 0
    for path in files:
        fields = yaml.safe_load(path.read_text())
        if models := [one for one in fields["models"] if one["id"].startswith("hf:")]:
            assert all(re.search("@[0-9a-f]{40}$", one["id"]) and one["dtype"] for one in models)
            path.write_text(json.dumps(fields | {"models": models}))
            assert blind_earth.plan(path).to_ask.tolist() == [0] * len(models)
            pinned += len(models)
    assert pinned == 2


def test_a_router_is_pinned_to_its_host_and_a_provider_to_its_dated_model():
    pins = Pins(mode="sample", question=Question().in_form("chat"), revision="b-2026")
    assert Method(model="openai:b").pinned(pins).model == "openai:b-2026"
    routed = Method(model="openrouter:a/b").pinned(pins.model_copy(update={"upstream": "host"}))
    assert (routed.model, routed.upstream, routed.mode) == ("openrouter:a/b", "host", "sample")


def test_only_what_describe_wrote_is_replaced_or_deleted(captured):
    atlas = Atlas(Path("atlas"))
    for name, notation in zip("abc", ("hemisphere", "signed", "dms"), strict=True):
        pins = Pins(mode="logprobs", question=Question(notation=notation).in_form("chat"))
        paint_map(atlas, name, noise(), pins=pins)
    (methods, _, first, second, third), _ = describe("atlas", Path("paper"))
    methods.write_text("Mine"), third.write_text("Mine")
    atlas.map_path("a").unlink(), atlas.map_path("b").unlink()
    with pytest.raises(blind_earth.InputError, match=r"is not replaced.*experiment-3\.yaml"):
        describe("atlas", Path("paper"))
    assert methods.read_text() == third.read_text() == "Mine"
    assert "name: c" in first.read_text() and not second.exists()


def test_the_citation_is_of_this_version():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text())
    assert citation["version"] == blind_earth.__version__


def test_list_prints_only_its_table(cli):
    paint_map(Atlas(Path("atlas")), "a_b", noise())
    done = cli("list", "--format", "latex")
    assert done.out.startswith(r"\begin{table}") and done.out.endswith("\\end{table}\n")
    assert r"a\_b &" in done.out and "1 map" in done.err
    assert cli("list", "--format", "csv").out.startswith("name,")

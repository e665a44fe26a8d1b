import errno
import hashlib
import json
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from blind_earth.analysis.writing import score_atlas
from blind_earth.atlas.marks import PICTURE_PLACE
from blind_earth.errors import StoppedError
from blind_earth.grid import Grid
from blind_earth.spec.experiment import AnalysisSettings
from blind_earth.spec.question import Question
from blind_earth.views import picture_files, pictures, surface
from blind_earth.views.contents import read_contents
from blind_earth.views.figures import sheets, style
from blind_earth.views.report import build_report
from tests.support.painted import noise, north_east, paint_layer, paint_map
from tests.support.pictures import BLANK
from tests.support.truths import box_file


def dates(atlas):
    files = [path for path in atlas.root.rglob("*.*") if not path.name.startswith(".")]
    return {path.relative_to(atlas.root).as_posix(): path.stat().st_mtime_ns for path in files}


def changed_by_report(atlas, **options):
    for name in dates(atlas):
        os.utime(atlas.root / name, ns=(0, 0))
    build_report(atlas, **options)
    return {name for name, date in dates(atlas).items() if date}


def test_only_what_changed_is_written(atlas):
    paint_map(atlas, "old", noise())
    build_report(atlas)
    assert changed_by_report(atlas) == set()
    paint_map(atlas, "new", noise(seed=1))
    assert changed_by_report(atlas) == {
        "atlas.qgz",
        "index.html",
        "maps/new.png",
        "maps/new.qlr",
        "maps/new.qml",
        "pictures/contact-sheet.png",
    }


def test_the_choice_of_coastline_is_remembered(atlas):
    paint_map(atlas, "one", north_east())
    build_report(atlas, coastline=True)
    assert changed_by_report(atlas) == set()
    assert "maps/one.png" in changed_by_report(atlas, coastline=False)


def test_maps_come_by_group_in_the_order_of_their_experiment(atlas):
    for position, (name, group) in enumerate([("z", "Ladder"), ("y", "Other"), ("x", "Ladder")]):
        paint_map(atlas, name, noise(), position=position, group=group)
    for name in ("theirs-32b", "theirs-7b"):
        paint_map(atlas, name, noise(), kind="imported", title="Theirs")
    titles = [entry.title for entry in read_contents(atlas).maps]
    assert titles == ["z", "x", "y", "Theirs (theirs-7b)", "Theirs (theirs-32b)"]


def test_damaged_and_foreign_files_are_named_and_kept_and_hide_nothing(atlas):
    good = paint_map(atlas, "good", noise()).path.read_bytes()
    (atlas.maps / "cut.tif").write_bytes(good[:-2000])
    (atlas.maps / "text.tif").write_text("lat,lon")
    Image.new("L", (4, 4)).save(atlas.maps / "photo.tif")
    (atlas.maps / "good.png").write_text("damaged")
    atlas.analysis.mkdir()
    (atlas.analysis / "scores.json").write_text("[{")
    warnings = build_report(atlas).warnings
    for name, warning in zip(
        ("cut.tif", "photo.tif", "text.tif", "scores.json", "good.png"), warnings, strict=True
    ):
        assert name in warning
    assert len(atlas.map_paths()) == 4
    assert (atlas.maps / "good.png").read_text() == "damaged"
    assert "<h3>good</h3>" in atlas.gallery.read_text()


def test_scores_and_errors_of_a_map_that_has_changed_are_not_shown(atlas):
    for name in ("kept", "redrawn"):
        paint_map(atlas, name, noise())
    score_atlas(atlas, AnalysisSettings())
    paint_map(atlas, "redrawn", noise(seed=1))
    contents = read_contents(atlas)
    assert list(contents.scores) == ["kept"]
    assert {layer.raster.tags.of for layer in contents.layers} == {(), ("kept",)}
    (warning,) = contents.warnings
    assert "redrawn" in warning and "blind-earth score" in warning


def test_a_comparison_of_a_map_that_has_changed_is_not_shown(atlas):
    sha256 = hashlib.sha256(paint_map(atlas, "one", noise()).path.read_bytes()).hexdigest()
    paint_layer(atlas, "minus", noise(), of=("one",), details={"map_sha256": [sha256]})
    assert len(read_contents(atlas).layers) == 1
    paint_map(atlas, "one", noise(seed=1))
    contents = read_contents(atlas)
    assert not contents.layers and "minus.tif" in contents.warnings[0]


def test_a_chart_named_like_a_layer_is_not_drawn_over(atlas):
    paint_layer(atlas, "probe", noise())
    Image.new("RGB", (3, 2)).save(atlas.analysis / "probe.png")
    assert build_report(atlas).drawn == ()
    assert 'alt="Chart: probe"' in atlas.gallery.read_text()


def test_a_layer_that_is_not_featured_is_left_out(atlas):
    paint_layer(atlas, "shown", noise())
    paint_layer(atlas, "hidden", noise(), featured=False)
    report = build_report(atlas)
    assert [path.name for path in report.drawn] == ["shown.png"]
    assert report.sheet is None
    assert b"hidden.tif" not in zipfile.ZipFile(atlas.project).read("atlas.qgs")


def test_the_pictures_of_a_deleted_map_go_and_a_users_copy_stays(atlas):
    paint_map(atlas, "gone", noise())
    build_report(atlas)
    shutil.copy(atlas.maps / "gone.png", atlas.maps / "favourite.png")
    atlas.map_path("gone").unlink()
    build_report(atlas)
    assert [path.name for path in atlas.root.rglob("*.png")] == ["favourite.png"]
    assert "no maps yet" in atlas.gallery.read_text()


def test_a_style_that_the_user_changed_is_kept(atlas):
    paint_map(atlas, "one", np.ones((18, 36)))
    build_report(atlas)
    style = atlas.maps / "one.qml"
    style.write_text(style.read_text().replace("#0c2747", "#000000"))
    assert changed_by_report(atlas) == set()


def test_a_locked_project_gets_advice_and_the_gallery_is_still_renewed(atlas, monkeypatch):
    paint_map(atlas, "old", noise())
    build_report(atlas)
    paint_map(atlas, "new", noise())
    replace = Path.replace

    def as_on_windows(source, target):
        if target == atlas.project:
            raise PermissionError(13, "The file is being used by another process")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    with pytest.raises(StoppedError, match=r"atlas\.qgz.*QGIS.*Close the project"):
        build_report(atlas)
    assert "<h3>new</h3>" in atlas.gallery.read_text()


def test_ranks_start_from_one_after_a_map_is_deleted(atlas):
    paint_map(atlas, "best", north_east())
    paint_map(atlas, "worst", 1 - north_east())
    assert [row["rank"] for row in score_atlas(atlas, AnalysisSettings())] == [1, 2]
    atlas.map_path("best").unlink()
    (row,) = read_contents(atlas).scores.values()
    assert (row["name"], row["rank"]) == ("worst", 1)


def test_scoring_adds_one_sheet_and_the_pictures_of_an_earlier_release_go(atlas):
    paint_map(atlas, "dry", 0.9 + north_east() / 10)
    for name in ("error/dry.png", "outcomes/dry.png"):
        place = {PICTURE_PLACE: f"pictures/{name}"}
        picture_files._save(atlas.root / "pictures" / name, BLANK, place)
    with (atlas.root / "pictures/outcomes/dry.png").open("ab") as edited:
        edited.write(b"mine")
    score_atlas(atlas, AnalysisSettings())
    assert build_report(atlas).sheet.name == "contact-sheet-stretched.png"
    assert {name for name in dates(atlas) if name.endswith(".png")} == {
        "maps/dry.png",
        "pictures/outcomes/dry.png",
        *(f"pictures/contact-sheet{view}.png" for view in ("", "-stretched", "-debiased")),
    }
    assert not (atlas.root / "pictures/error").exists()


def test_a_sheet_keeps_the_rows_that_have_not_changed(atlas, monkeypatch):
    def sheet(*seeds):
        for seed in seeds:
            paint_map(atlas, f"m{seed}", noise(seed=seed), group="AB"[seed // 2], position=seed)
        wanted = pictures._wanted(atlas, read_contents(atlas), False)
        path = pictures.sheet_path(atlas)
        job = picture_files.Job(path, wanted[path][1], {picture_files.COASTLINE: "False"})
        picture_files.draw_and_save(job)
        return np.asarray(Image.open(path))

    drawn, render = [], style.render
    monkeypatch.setattr(style, "render", lambda one: drawn.append(len(one.axes)) or render(one))
    monkeypatch.setattr(sheets, "_columns", lambda _: 2)
    sheet(0, 1, 2)
    read, whole = set(), surface.read_thinned
    monkeypatch.setattr(
        surface, "read_thinned", lambda one, *how: read.add(one.name) or whole(one, *how)
    )
    grown = sheet(3)
    # The first is read to see whether all look blank.
    assert (drawn, read) == ([2, 1, 0, 2], {"m0", "m2", "m3"})
    pictures.sheet_path(atlas).unlink()
    assert np.array_equal(grown, sheet())


def test_a_picture_that_cannot_be_saved_stops_the_report(atlas, monkeypatch):
    def fill_disk(*_, **__):
        raise OSError(errno.ENOSPC, "full")

    paint_map(atlas, "one", noise())
    monkeypatch.setattr(Image.Image, "save", fill_disk)
    with pytest.raises(StoppedError, match="disk is full"):
        build_report(atlas)


def test_scores_of_format_version_1_are_shown_with_a_hint(atlas):
    paint_map(atlas, "old", north_east())
    (row,) = score_atlas(atlas, AnalysisSettings())
    later = ("debiased", "lean", "verdict_", "cells_sha256", "bbox", "answer", "truth_changed")
    released = [key for key in row if key == "answered" or not any(part in key for part in later)]
    (atlas.analysis / "scores.json").write_text(json.dumps([{key: row[key] for key in released}]))
    (atlas.analysis / "debiased-old.tif").unlink()
    (warning,) = build_report(atlas).warnings
    assert "no debiased score" in warning
    page = atlas.gallery.read_text()
    assert f"{row['auc']:.3f}" in page and "score it again" in page


def test_maps_say_what_sets_them_apart_and_never_a_hash(atlas):
    fiji = Grid.from_bbox((170, -20, -170, -10), 10)
    worded = Question(prompt="Dry or wet? {coordinates}")
    paint_map(atlas, "m-0a1b2c", noise(), title="M", position=0)
    paint_map(atlas, "m-1a1b2c", noise(), title="M", position=1, samples=4)
    paint_map(atlas, "m-2a1b2c", noise(fiji), fiji, title="M", position=2)
    paint_map(atlas, "m-3a1b2c", noise(), title="M", position=3, question=worded)
    paint_map(atlas, "own", noise(), position=4)
    score_atlas(
        atlas, AnalysisSettings(truth=box_file(atlas.root / "box.json", 0, 0, 9, 9)), ["own"]
    )
    assert [(one.title, one.subtitle) for one in read_contents(atlas).maps] == [
        ("M", ""),
        ("M (n=4)", ""),
        ("M (20° S to 10° S, 170° E to 170° W)", ""),
        ("M (“Dry or wet? {coordinates}”)", ""),
        ("own", "truth: box.json"),
    ]


def test_each_group_with_a_series_gets_a_chart(atlas):
    for size in (1, 2):
        paint_map(atlas, f"a{size}", noise(seed=size), group="A/B", params=size * 10**9)
        paint_map(atlas, f"b{size}", noise(seed=size), group="Run", checkpoint=size, params=10**6)
    paint_map(atlas, "alone", noise(), group="Alone", params=10**9)
    build_report(atlas)
    charts = sorted(path.name for path in (atlas.root / "pictures/series").iterdir())
    assert charts == ["a-b-by-params.png", "run-by-checkpoint.png"]
    assert 'alt="Chart: A/B, by size"' in atlas.gallery.read_text()


@pytest.mark.slow
def test_many_pictures_are_drawn_in_processes_as_in_one(atlas, monkeypatch):
    paint_map(atlas, "one", noise())
    alone = {path: path.read_bytes() for path in build_report(atlas).drawn}
    for path in alone:
        path.unlink()
    monkeypatch.setattr("blind_earth.views.picture_files._PICTURES_PER_PROCESS", 1)
    assert {path: path.read_bytes() for path in build_report(atlas).drawn} == alone
    for path in alone:
        path.unlink()
    monkeypatch.setattr("blind_earth.views.report.write_gallery", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        build_report(atlas)
    assert {path: path.read_bytes() for path in alone} == alone

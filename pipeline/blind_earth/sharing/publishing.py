"""Copying what may be public of an atlas. Only files that are known to be ours get there."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

import pystac
from shapely import MultiPolygon, box
from shapely.geometry import mapping

from blind_earth.analysis.updating import copy_results
from blind_earth.atlas import published
from blind_earth.atlas.drawn_maps import MapWriter
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.history import History
from blind_earth.atlas.maps import Map, readable
from blind_earth.atlas.naming import map_id
from blind_earth.atlas.own_files import copy_file, write_text
from blind_earth.atlas.published import Index
from blind_earth.errors import InputError, StoppedError
from blind_earth.grid import Grid
from blind_earth.ledger.ledger import Ledger
from blind_earth.places import Layout, Places
from blind_earth.sharing.merging import as_import, twin_of
from blind_earth.sharing.store import COPY, Store
from blind_earth.spec.experiment import with_home
from blind_earth.system import urls
from blind_earth.system.digests import digest, file_digest
from blind_earth.system.files import write_hidden
from blind_earth.system.paths import SCRATCH, is_http, is_url
from blind_earth.views.pictures import own_pictures
from blind_earth.views.report import build_report

CATALOGUE = "catalog.json"
_LAST = (CATALOGUE, "index.html")
"""These name the other files, so they are copied when those are there."""
_MEDIA_TYPES = {
    ".tif": pystac.MediaType.COG,
    ".gpkg": pystac.MediaType.GEOPACKAGE,
    ".png": pystac.MediaType.PNG,
}


class Site:
    """The place where an atlas is published, as it is now."""

    def __init__(self, atlas: Atlas, destination: str, store: str | None = None) -> None:
        self._atlas = atlas
        self._url = destination if is_url(destination) else str(with_home(destination).absolute())
        _check_holds_nothing_private(self._url, atlas, store)
        try:
            self._earlier = published.read_index(self._url)
        except urls.MissingError:
            self._earlier = Index(blind_earth_files=[])

    def check_writable(self) -> None:
        """Only writing shows that a bucket is missing, or a key may not write."""
        (place := Store(self._url)).write(trial := f"{SCRATCH}trial", "")
        place.remove(trial)

    def stage(self, staged: Atlas) -> list[Map]:
        """Copy what may be public to an empty atlas."""
        atlas, maps = self._atlas, _copy_public(self._atlas, staged)
        if not (maps or self._earlier.blind_earth_files):
            raise InputError(f"The atlas {atlas.root} has no maps yet. Draw or import one first.")
        ours, history = readable(atlas.map_paths()), History.of(atlas)
        for one in self._maps_replaced_by(staged):
            if _would_be_lost(one, ours, history, atlas):
                raise InputError(
                    f"The map {one.name} at {self._url} would be lost, and was not removed here. "
                    "That may be the site of another atlas, or of a newer copy of this one. Give "
                    "another place, or take its maps in first with `blind-earth merge`."
                )
        return maps

    def _maps_replaced_by(self, staged: Atlas) -> Iterator[Map]:
        """Those that would be overwritten or deleted. One that was changed by hand never is."""
        folder = published.new_folder()
        for name in self._earlier.maps:
            known, new = self._earlier.sha256.get(name), staged.root / name
            if not (new.exists() and known == [file_digest(new)]):
                with suppress(urls.MissingError):
                    urls.download(urls.below(self._url, name), folder / name)
                there = readable([folder / name])
                yield from (one for one in there if not known or one.file_sha256 in known)

    def upload(self, staged: Atlas, maps: Sequence[Map]) -> list[str]:
        """With views and a catalogue. Returns warnings."""
        atlas = self._atlas
        # Made anew, as a project or a style that QGIS has saved may hold names and paths.
        report = build_report(staged)
        warnings = [one.replace(str(staged.root), str(atlas.root)) for one in report.warnings]
        write_catalogue(staged, maps)
        warnings += _upload(staged.root, self._url, self._earlier)
        left_out = sorted({one.name for one in atlas.map_paths()} - {one.path.name for one in maps})
        return warnings + [f"{name} is left out: it is damaged or is no map." for name in left_out]


def _copy_public(atlas: Atlas, site: Atlas) -> list[Map]:
    """Maps are written anew, so that they hold only the tags that we know."""
    for one in readable(atlas.map_paths()):
        with suppress(InputError):
            one.copy(site.maps / one.path.name, one.tags.model_copy(update={"former_names": None}))
    copy_results(atlas, site)
    # The report draws again those that are out of date, and deletes those of no published map.
    for path in own_pictures(atlas):
        copy_file(path, site.root / path.relative_to(atlas.root))
    return readable(site.map_paths())


def _check_holds_nothing_private(destination: str, atlas: Atlas, store: str | None) -> None:
    if is_http(destination):
        raise InputError("Nothing can be copied to an HTTP address. Give a folder, or s3://...")
    if _lies_in(destination, str(atlas.root)):
        raise InputError(f"{destination} lies in the atlas itself. Give another folder.")
    files, root = urls.filesystem(destination)
    with urls.explained(destination, StoppedError):
        names = {path.rpartition("/")[2] for path in files.find(root)}
    will_hold = any(_lies_in(one, destination) for one in (str(atlas.root), store) if one)
    if will_hold or atlas.ledger.name in names or any(map(COPY.fullmatch, names)):
        raise InputError(
            f"{destination} holds a ledger or a store, in itself or in a folder, and those are "
            "private. Publish to another place."
        )


def _lies_in(inner: str, outer: str) -> bool:
    def place(given: str) -> PurePath:
        if not is_url(given):
            return with_home(given).resolve()
        files, root = urls.filesystem(given)
        return Path(root).resolve() if "file" in files.protocol else PurePath(given)

    return place(inner).is_relative_to(place(outer))


def _would_be_lost(there: Map, ours: Sequence[Map], history: History, atlas: Atlas) -> bool:
    twin = twin_of(there, ours)
    if (twin and _has_all_of(there, twin, atlas)) or history.has_removed(there):
        return False
    was_drawn_anew = map_id(there) in history.removals.get(there.name, ())
    return not (was_drawn_anew or twin_of(as_import(there), ours))


def _has_all_of(there: Map, twin: Map, atlas: Atlas) -> bool:
    """An answer that our ledger has withdrawn, as after an upgrade, is no loss."""
    if (fewer := there.tags.answered - twin.tags.answered) <= 0:
        return True
    with Ledger(atlas.ledger, verify=False) as ledger:
        if not (entry := ledger.find(there.tags.fingerprint or "")):
            return False
        return MapWriter(ledger, entry, twin.path, twin.grid, twin).count_withdrawn(there) >= fewer


def _upload(folder: Path, destination: str, earlier: Index) -> list[str]:
    """Returns warnings."""
    files, root = urls.filesystem(destination)
    paths = (path for path in folder.rglob("[!.]*") if path.is_file())
    new = {path.relative_to(folder).as_posix(): [file_digest(path)] for path in paths}

    def put_index(digests: dict[str, list[str]]) -> None:
        index = Index(blind_earth_files=sorted(digests), sha256=digests)
        write_hidden(path := folder / published.INDEX, index.model_dump_json(indent=1) + "\n")
        urls.upload(files, path, f"{root}/{path.name}")

    with urls.explained(destination, StoppedError):
        there = {path.removeprefix(root).lstrip("/") for path in files.find(root)}
        same = {name for name in new.keys() & there if earlier.sha256.get(name) == new[name]}
        listed = set(earlier.blind_earth_files)
        old = {name: _digest(files, f"{root}/{name}") for name in (listed & there) - same}
        own = {name for name, one in old.items() if one in earlier.sha256.get(name, [one])}
        if others := sorted(new.keys() & there - same - own):
            raise InputError(
                f"{destination} has a file {others[0]} that was not published from an atlas, or "
                "was changed since, and would be overwritten. Give another folder, or move it."
            )
        for name in (one for one in there - listed if one.replace(SCRATCH, "", 1) in listed):
            files.rm_file(f"{root}/{name}")
        # So that a copy which is cut short can be taken up again.
        put_index(new | {name: sorted({old[name], *new.get(name, ())}) for name in own})
        for name in sorted(new.keys() - same, key=lambda name: (name in _LAST, name)):
            urls.upload(files, folder / name, f"{root}/{name}")
        for name in own - new.keys():
            files.rm_file(f"{root}/{name}")
        put_index(new)
    return [
        f"{name} was changed at {destination}, so it stays there. Delete it if it is not wanted."
        for name in sorted(old.keys() - own)
    ]


def _digest(files: Any, place: str) -> str:
    with files.open(place) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_catalogue(atlas: Atlas, maps: Sequence[Map]) -> None:
    catalogue = pystac.Catalog(
        "blind-earth", "Maps of the Earth as language models imagine it.", "Blind Earth"
    )
    root = pystac.Link("root", f"../{CATALOGUE}", pystac.MediaType.JSON)
    links = [pystac.Link("root", f"./{CATALOGUE}", pystac.MediaType.JSON)]
    for raster in maps:
        # Clients differ on whether a link's letters are escaped, so these need no escaping.
        stem = raster.name if quote(raster.name) == raster.name else digest(raster.name)[:16]
        item = _item(raster).to_dict(include_self_link=False, transform_hrefs=False)
        item["links"] = [root.to_dict(False) | {"rel": rel} for rel in ("root", "parent")]
        write_text(atlas.root / "stac" / f"{stem}.json", json.dumps(item, indent=2))
        href = f"./stac/{stem}.json"
        links.append(pystac.Link("item", href, pystac.MediaType.GEOJSON, raster.tags.title))
    links.append(pystac.Link("alternate", "./index.html", pystac.MediaType.HTML, "Gallery"))
    fields = catalogue.to_dict(include_self_link=False, transform_hrefs=False)
    fields["links"] = [link.to_dict(False) for link in links]
    write_text(atlas.root / CATALOGUE, json.dumps(fields, indent=2))


def _item(raster: Map) -> pystac.Item:
    tags, grid = raster.tags, raster.grid
    outline, bbox = _outline(grid)
    properties = {
        "title": tags.title,
        "description": tags.note,
        "blind_earth:model": tags.method and tags.method.model,
        "blind_earth:edition": tags.method and tags.method.edition,
        "blind_earth:group": tags.group,
        "blind_earth:labels": list(tags.labels) or None,
        "blind_earth:answer": tags.answer,
        "blind_earth:range": tags.range and list(tags.range),
        "blind_earth:unit": tags.unit,
        "blind_earth:step": grid.step if isinstance(grid, Grid) else None,
        "blind_earth:points": grid.source if isinstance(grid, Places) else None,
    }
    dated = tags.updated or tags.created
    item = pystac.Item(
        raster.name,
        mapping(outline),
        bbox,
        datetime.fromisoformat(dated) if dated else datetime.now(UTC),
        {key: value for key, value in properties.items() if value is not None},
    )
    for key, suffix in (("data", raster.path.suffix), ("overview", ".png")):
        href = f"../maps/{quote(raster.name)}{suffix}"
        item.add_asset(key, pystac.Asset(href, media_type=_MEDIA_TYPES[suffix], roles=[key]))
    return item


def _outline(grid: Layout) -> tuple[object, list[float]]:
    """GeoJSON wants longitudes within ±180, so a box across the antimeridian has two parts."""
    west, south, east, north = grid.bounds
    if isinstance(grid, Places):
        # Round one place, or places in a row, a box would be no valid polygon.
        whole = box(*grid.bounds)
        return whole if whole.area else whole.convex_hull, list(grid.bounds)
    south, north, width = max(south, -90), min(north, 90), east - west
    west = -180 if grid.wraps else (west + 180) % 360 - 180
    if (east := 180 if grid.wraps else west + width) <= 180:
        return box(west, south, east, north), [west, south, east, north]
    parts = box(west, south, 180, north), box(-180, south, east - 360, north)
    return MultiPolygon(parts), [west, south, east - 360, north]

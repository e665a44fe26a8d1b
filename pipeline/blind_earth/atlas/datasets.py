"""Maps as xarray objects, and back."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import rioxarray  # noqa: F401 (it adds `rio` to xarray)
import xarray as xr

from blind_earth.answers.records import Status
from blind_earth.atlas.maps import Map, place_columns
from blind_earth.atlas.tags import Tags
from blind_earth.errors import InputError
from blind_earth.geography.grid_fitting import on_axes
from blind_earth.grid import MICRO, Bands, Points, Values
from blind_earth.places import Layout, Places


def to_xarray(map_: Map) -> xr.Dataset:
    dataset = with_bands(map_.read_bands(map_.bands), map_.grid, [map_])
    return dataset.assign_attrs(name=map_.name, title=map_.tags.title, kind=map_.tags.kind)


def dims_of(grid: Layout) -> tuple[str, ...]:
    return ("place",) if isinstance(grid, Places) else ("lat", "lon")


def on_grid(variables: dict[str, Any], grid: Layout) -> xr.Dataset:
    """A Dataset with the coordinates of its sites, and for a grid the CRS and transform."""
    if isinstance(grid, Places):
        own: dict[str, Any] = {
            "lat": ("place", grid.lat / MICRO, {"units": "degrees_north"}),
            "lon": ("place", grid.lon / MICRO, {"units": "degrees_east"}),
            # Copies, as other maps share the table.
            **{key: ("place", texts.copy()) for key, texts in place_columns(grid).items()},
        }
        return xr.Dataset(variables, own | {"points": grid.source})
    coords = {
        "lat": ("lat", grid.lats, {"axis": "Y", "units": "degrees_north"}),
        "lon": ("lon", grid.lons, {"axis": "X", "units": "degrees_east"}),
    }
    dataset: xr.Dataset = (
        xr.Dataset(variables, coords).rio.write_crs("EPSG:4326").rio.write_transform(grid.transform)
    )
    return dataset


def with_bands(bands: Bands, grid: Layout, maps: Sequence[Map]) -> xr.Dataset:
    """Of one map, or of a stack along the first axis. Each variable has the tags too."""
    dims, kind = ("map", *dims_of(grid)), maps[0].answer_kind
    dataset = on_grid({band: (dims[-one.ndim :], one) for band, one in bands.items()}, grid)
    if kind.label_bands and bands.keys() >= set(kind.value_bands):
        each = dataset[list(kind.value_bands)].to_dataarray("label")
        stack = each.assign_coords(label=list(kind.labels)).transpose(..., "label", *dims[1:])
        dataset = dataset.assign(probabilities=stack)
    # Arithmetic may drop attributes, and neither metres nor P(Water) must then pass for P(Land).
    elif not kind.labels:
        dataset = dataset.assign_coords(answers=json.dumps(kind.tags, ensure_ascii=False))
    elif kind.is_one_band:
        dataset = dataset.assign_coords(labels=json.dumps(kind.labels, ensure_ascii=False))
    tags = {one.name: one.tags.model_dump(mode="json", exclude_none=True) for one in maps}
    text = json.dumps(tags if "map" in dataset.dims else tags[maps[0].name], ensure_ascii=False)
    for one in (dataset, *dataset.data_vars.values()):
        one.attrs["tags_by_map" if "map" in dataset.dims else "tags"] = text
    if "status" in dataset:
        dataset["status"].attrs |= {
            "long_name": "status of the cell",
            "flag_values": np.array(list(Status), np.float32),
            "flag_meanings": " ".join(status.name.lower() for status in Status),
        }
    return dataset


def from_xarray(given: Any) -> Iterator[Map]:
    """The maps in a Dataset or a DataArray."""
    if "map" in given.dims:
        # xarray's concat gives a stack the name and the tags of its first map.
        given = given.copy(deep=False)
        given.attrs = {key: one for key, one in given.attrs.items() if key not in ("name", "tags")}
        for at in range(given.sizes["map"]):
            yield from from_xarray(given.isel(map=at))
        return
    name = given["map"].item() if "map" in given.coords else given.attrs.get("name")
    if name is None:
        # A Dataset's `name` would be the coordinate of its places.
        name = "map" if hasattr(given, "data_vars") else given.name or "map"
    name = str(name)
    tags = _tags(given, name)
    if "label" in given.dims:
        given = _one_band_a_label(given, tags)
    elif "label" in given.coords and not tags.answer_kind.is_one_band:
        raise InputError(f"{name} holds one label of many. Give the map with all its labels.")
    yield _placed(given, name, tags)


def _tags(given: Any, name: str) -> Tags:
    """Attributes may be lost, or be those of another map. Then only its answers are known."""
    labels, known = _scalar(given, "labels"), json.loads(_scalar(given, "answers") or "{}")
    known = {"labels": json.loads(labels)} if labels else known
    title = given["title"].item() if "title" in given.coords else name
    blank: dict[str, Any] = {"kind": "imported", "title": str(title)}
    with suppress(ValueError, KeyError, TypeError, StopIteration):
        if "tags_by_map" in given.attrs:
            by_map = json.loads(given.attrs["tags_by_map"])
            known = known or Tags.model_validate(next(iter(by_map.values()))).answer_kind.tags
            tags = Tags.model_validate(by_map[name])
        else:
            tags = Tags.model_validate_json(given.attrs["tags"])
        if not known or Tags(**blank | known).answers_id == tags.answers_id:
            return tags
    if "label" in given.dims:
        known = known or {"labels": tuple(map(str, given["label"].values))}
    return Tags(**blank | known)


def _scalar(given: Any, key: str) -> Any:
    """A coordinate, which some of xarray's steps repeat, or turn into a variable."""
    is_there = key in given.coords or key in getattr(given, "data_vars", ())
    return next(iter(given[key].to_numpy().ravel().tolist()), None) if is_there else None


def _one_band_a_label(given: Any, tags: Tags) -> Any:
    dataset = given if hasattr(given, "data_vars") else given.to_dataset(name="probabilities")
    if "probabilities" not in dataset:
        raise InputError("A Dataset over `label` needs the variable `probabilities`. Add it.")
    labels, names = dataset["label"].to_numpy().tolist(), tags.answer_kind.label_bands
    stack = dataset.probabilities.transpose("label", ...)
    bands = {
        names.get(str(label), str(label)): stack.isel(label=at, drop=True)
        for at, label in enumerate(labels)
    }
    return dataset.drop_dims("label").assign(bands)


def _placed(given: Any, name: str, tags: Tags) -> Map:
    names = tags.answer_kind.band_names
    variables = dict(given.data_vars) if hasattr(given, "data_vars") else {names[0]: given}
    if len(variables) == 1 and not set(variables) & set(names):
        variables = {names[0]: next(iter(variables.values()))}
    grid, placed = (_at_places if "place" in given.dims else _on_cells)(given, name)
    bands = tuple(band for band in names if band in variables)
    return replace(
        Map.of(name, grid, {}, tags), bands=bands, load=lambda band: placed(variables[band])
    )


def _at_places(given: Any, name: str) -> tuple[Layout, Callable[[Any], Values]]:
    """With what gives a variable's values at those sites."""
    count, own = (
        given.sizes["place"],
        {key: one.to_numpy() for key, one in given.coords.items() if one.dims == ("place",)},
    )
    if not (count == math.prod(given.sizes.values()) > 0 and own.keys() >= {"lat", "lon"}):
        raise InputError(
            f"{name} has the dimensions {dict(given.sizes)}. Give some places, each with the "
            "coordinates lat and lon, and stack several maps of the same places along `map`."
        )
    if not (np.abs(own["lat"]).max() <= 90 and np.abs(own["lon"]).max() <= 360):
        raise InputError(f"The coordinates of {name} are not all degrees. Give them in EPSG:4326.")
    texts = {
        key: np.array([str(one) for one in own[key].tolist()], object)
        for key in own.keys() & {"name", "country"}
    }
    points, source = Points.from_degrees(own["lat"], own["lon"]), _scalar(given, "points")
    names = texts.get("name", np.full(count, "", object))
    places = Places(points.lat, points.lon, names, str(source or name), texts.get("country"))
    return places, lambda variable: variable.to_numpy()


def _on_cells(given: Any, name: str) -> tuple[Layout, Callable[[Any], Values]]:
    lat, lon = (
        next((dim for dim in given.dims if str(dim).lower() in axis and dim in given.coords), None)
        for axis in (("lat", "latitude", "y"), ("lon", "longitude", "x"))
    )
    others = [dim for dim, size in given.sizes.items() if dim not in (lat, lon) and size != 1]
    if lat and not given.sizes[lat]:
        raise InputError(
            f"{name} has no rows. Latitude descends in a map, so select from north to south, "
            "as in sel(lat=slice(37, -35))."
        )
    if lat is None or lon is None or others or 0 in given.sizes.values():
        raise InputError(
            f"{name} has the dimensions {dict(given.sizes)}. Give cells over the coordinates lat "
            "and lon, and stack several maps along `map`."
        )
    lats, lons = (np.asarray(given[dim], float) for dim in (lat, lon))
    if not (np.abs(lats).max() <= 90.0001 and np.abs(lons).max() <= 540):
        raise InputError(f"The coordinates of {name} are not degrees. Reproject it to EPSG:4326.")
    try:
        grid, rows, cols = on_axes(lats, lons, None)
    except InputError as error:
        raise InputError(f"{name} is not on a grid. {error}") from None

    def read(variable: Any) -> Values:
        stored = variable.transpose(..., lat, lon).to_numpy()
        values = np.full(grid.shape, np.nan, np.result_type(stored.dtype, np.float32))
        values[np.ix_(rows, cols)] = stored.reshape(len(rows), len(cols))
        return values

    return grid, read

"""From what a user typed to the files of maps: a path, a map's name, an atlas or a URL."""

import os
from pathlib import Path

from blind_earth.atlas import published
from blind_earth.atlas.folder import Atlas
from blind_earth.errors import InputError, nearest
from blind_earth.paths import is_url


def located(given: str | os.PathLike[str]) -> Path:
    """What is at a URL is downloaded."""
    return published.fetch(str(given)) if is_url(given) else Path(given)


def map_files(path: Path, home: Path = Path("atlas")) -> list[Path]:
    """A file itself, all the maps of an atlas, or the map of this name in the atlas `home`."""
    if not path.exists():
        return [_by_name(path, home)]
    if not path.is_dir():
        return [path]
    files = Atlas.existing(path.parent if path.name == "maps" else path).map_paths()
    if not files:
        raise InputError(f"The atlas {path} has no maps yet. Draw or import one first.")
    return files


def map_in_atlas(given: str, home: Path) -> tuple[Atlas, Path]:
    """One map that is to be changed, and its atlas. A name of `home`'s goes before a path."""
    if is_url(given):
        raise InputError("A map at an address cannot be changed. Name one in your own atlas.")
    own = [one for one in Atlas(home).map_paths() if given in (one.stem, one.name)]
    if not own and Path(given).is_dir():
        raise InputError(f"{given} is a folder. Name a map: `blind-earth list` shows them.")
    (path,) = own or map_files(Path(given), home)
    if Atlas.holding(path) is None:
        raise InputError(f"{path} is not among an atlas's maps. Name one such as maps/NAME.tif.")
    return Atlas(path.parent.parent if len(path.parts) > 1 else Path("..")), path


def _by_name(path: Path, home: Path) -> Path:
    name, is_bare = path.name.removesuffix(".tif"), len(path.parts) == 1
    folders = [path.parent, (home if is_bare else path.parent) / "maps"]
    files = {file.stem: file for folder in folders for file in sorted(folder.glob("[!.]*.tif"))}
    if name in files:
        return files[name]
    fix = nearest(name, files) if files else "Name an atlas, or a map such as atlas/maps/NAME.tif."
    raise InputError(f"{path} does not exist, and is the name of no map. {fix}")

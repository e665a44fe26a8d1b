"""`import`: any number of sources, with one lock and one report."""

from collections.abc import Callable, Sequence
from functools import partial

from blind_earth.commands.writing import Target, writing
from blind_earth.errors import InputError
from blind_earth.importing.importer import Imported, import_map
from blind_earth.importing.options import Options
from blind_earth.importing.sources import map_name, public_name
from blind_earth.system.paths import is_url


def import_(
    sources: Sequence[str],
    options: Options,
    target: Target,
    *,
    name: str | None = None,
    title: str | None = None,
    group: str | None = None,
    note: str | None = None,
    replace: bool = False,
    show: Callable[[Imported, str], object] = lambda done, count: None,
) -> list[Imported]:
    """A bad source among several is refused last. `show` gets each map, and how far it has come."""
    sources = list(dict.fromkeys(sources))
    _check_names(sources, name, title)
    one = partial(import_map, title=title, group=group, note=note, replace=replace)
    maps, failed, is_alone = [], [], len(sources) == 1
    with writing(target, create=True):
        for count, source in enumerate(sources, 1):
            try:
                maps.append(done := one(source, target.atlas, name, options))
            except InputError as error:
                if is_alone:
                    raise
                target.progress.alarm(str(error))
                failed.append(source)
                continue
            show(done, "" if is_alone else f"{count} of {len(sources)}")
            for said in done.notes:
                target.progress.warn(said if is_alone else f"{done.path.stem}: {said}")
        if not maps:
            raise InputError("No source could be imported. The warnings above say why.")
    if failed:
        raise InputError(
            f"Not imported, as the warnings above say: {', '.join(map(_shown, failed))}. The atlas "
            f"has the other {len(maps):,}."
        )
    return maps


def _shown(source: str) -> str:
    try:
        return public_name(source)
    except InputError:
        return "an address"


def _check_names(sources: Sequence[str], name: str | None, title: str | None) -> None:
    if not sources:
        raise InputError("There is nothing to import. Name one or more files or URLs.")
    if len(sources) > 1 and (name or title):
        raise InputError(
            f"--{'name' if name else 'title'} is for one map, and {len(sources)} sources are "
            "given. Leave it out, and each is named after its file."
        )
    taken: dict[str, str] = {}
    for source in sources:
        # An address may hold a key.
        shown = _shown(source) if is_url(source) else source
        if (own := map_name(_shown(source)).casefold()) in taken:
            raise InputError(
                f"{taken[own]} and {shown} would both be called {own!r}. Rename one, or import "
                "it alone with --name."
            )
        taken[own] = shown

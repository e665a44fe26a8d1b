"""Which maps form a series, along their models' sizes or checkpoints."""

from dataclasses import dataclass, replace

from blind_earth.analysis.ranking import region_of
from blind_earth.atlas.titles import numbered, telling_keys, traits_of
from blind_earth.geography.natural_earth import LAND_TRUTH
from blind_earth.scoring.truth import LAKES_AS_WATER
from blind_earth.spec.series import Against
from blind_earth.views.contents import Contents, Item

AXES: tuple[Against, ...] = ("params", "checkpoint")
_PARTS_OF_A_MODEL = ("model", "name", "group")
"""These differ from one map of a series to the next, so they never split it."""
_ASKING = ("samples", "wording", "labels", "system", "notation", "form")


@dataclass(frozen=True)
class Series:
    group: str
    title: str
    against: Against
    maps: list[Item]
    """In rising order."""

    @property
    def numbers(self) -> list[float]:
        return [getattr(item.raster.tags, self.against) for item in self.maps]

    @property
    def departures(self) -> list[str]:
        """For each map, how it was asked, as far as that differs along the series."""
        traits = traits_of([item.raster for item in self.maps])
        keys = [key for key in _ASKING if len({own[key] for own in traits}) > 1]
        return [", ".join(own[key] for key in keys if own[key]) for own in traits]

    @property
    def is_ladder(self) -> bool:
        """Whether a group has something to step through."""
        return bool(self.group) and len(set(self.numbers)) > 1


def series_of(contents: Contents, against: Against) -> list[Series]:
    """One for each group. Where maps of a group share a number, what parts them splits it."""
    groups: dict[tuple[str, ...], list[Item]] = {}
    for item in contents.maps:
        if getattr(item.raster.tags, against) is not None and not item.is_earlier:
            groups.setdefault((item.group, *scope_of(contents, item)), []).append(item)
    found = []
    for (group, *_), items in groups.items():
        whole = Series(group, group, against, items)
        traits = [
            {key: text for key, text in own.items() if key not in (against, *_PARTS_OF_A_MODEL)}
            for own in traits_of([item.raster for item in items], contents.truths)
        ]
        keys = telling_keys(whole.numbers, traits) if group else []
        if sum(key[0] == group for key in groups) > 1:
            keys = ["region", "labels", "truth", *keys]
        lines: dict[str, list[Item]] = {}
        for item, number, own in zip(items, whole.numbers, traits, strict=True):
            title = ", ".join(filter(None, [group, *(own[key] for key in dict.fromkeys(keys))]))
            # A line joins neither maps without a group, nor two models of one size.
            if not group or number in replace(whole, maps=lines.get(title, [])).numbers:
                title = item.title
            lines.setdefault(title, []).append(item)
        found += [(group, title, line) for title, line in lines.items()]
    return [
        Series(group, title, against, sorted(line, key=lambda m: getattr(m.raster.tags, against)))
        for (group, _, line), title in zip(found, numbered([one[1] for one in found]), strict=True)
    ]


def ladders(contents: Contents) -> list[Series]:
    return [one for against in AXES for one in series_of(contents, against) if one.is_ladder]


def scope_of(contents: Contents, item: Item) -> tuple[str, ...]:
    """Maps share a chart only if they share this, as their baselines differ otherwise."""
    truth = contents.truths.get(item.raster.name) or f"{LAND_TRUTH}, {LAKES_AS_WATER}"
    row = contents.scores.get(item.raster.name)
    subject = row["subject"] if row else item.raster.answer_kind.in_usual_order.subject
    where = region_of(item.raster.grid, item.raster.tags)
    return truth, where["region_id"] or where["region"], subject

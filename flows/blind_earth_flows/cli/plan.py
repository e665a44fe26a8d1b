"""`blind-earth plan`."""

from __future__ import annotations

from blind_earth_flows.cli.flags import Flags


def run(*models: str, flags: Flags = Flags()) -> None:
    """Show what `draw` would ask and cost. Asks no model, needs no key and writes nothing.

    Parameters
    ----------
    models
        Each as provider:name, as for `draw`.
    """
    from blind_earth_flows.cli.plan_text import show_plan

    show_plan(flags.to_experiment(models))

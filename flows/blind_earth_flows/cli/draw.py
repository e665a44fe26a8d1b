"""`blind-earth draw` and `blind-earth plan`."""

from blind_earth_flows.cli.flags import Flags


def draw(*models: str, flags: Flags = Flags()) -> None:
    """Ask models for every cell, and write their maps. To resume, run the same command again.

    Args:
        models: Each as provider:name, such as hf:REPO, hf:FOLDER, openrouter:NAME or ollama:TAG.
            If none is given: hf:HuggingFaceTB/SmolLM2-135M-Instruct.
    """
    from blind_earth_flows.cli import running

    running.draw(flags.to_experiment(models), flags)


def plan(*models: str, flags: Flags = Flags()) -> None:
    """Show what `draw` would ask and cost. Asks no model, needs no key and writes nothing.

    Args:
        models: Each as provider:name, as for `draw`.
    """
    from blind_earth_flows.cli.plan_text import show_plan

    show_plan(flags.to_experiment(models))

"""`blind-earth draw`."""

from __future__ import annotations

from blind_earth_flows.cli.flags import Flags


def run(*models: str, flags: Flags = Flags()) -> None:
    """Ask models for every cell, and write their maps. To resume, run the same command again.

    Parameters
    ----------
    models
        Each as provider:name, such as hf:REPO, hf:FOLDER, openrouter:NAME or ollama:TAG.
        If none is given: hf:HuggingFaceTB/SmolLM2-135M-Instruct.
    """
    from blind_earth_flows.cli import running

    running.draw(flags.to_experiment(models), flags)

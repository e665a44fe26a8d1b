"""`blind-earth probe`."""

from blind_earth_flows.cli.looking import InsideFlags, look, show


def run(model: str, /, *, flags: InsideFlags = InsideFlags()) -> None:  # noqa: B008  (frozen)
    """Probe a model's layers for land and water, beside two controls. States are kept for reuse.

    Parameters
    ----------
    model
        hf:REPO or hf:FOLDER, such as hf:HuggingFaceTB/SmolLM2-135M-Instruct.
    """
    show(look("probe", model, flags))

"""`blind-earth experts`."""

from blind_earth_flows.cli.console import say
from blind_earth_flows.cli.looking import InsideFlags, look, show

ROWS_SHOWN = 10
_SHARES = ("land", "land_alone", "hemisphere", "digits")


def run(model: str, /, *, flags: InsideFlags = InsideFlags()) -> None:  # noqa: B008  (frozen)
    """Map the routing of a mixture-of-experts model. To resume, run the same command again.

    Parameters
    ----------
    model
        hf:REPO or hf:FOLDER, such as hf:ibm-granite/granite-3.1-1b-a400m-instruct.
    """
    findings = look("experts", model, flags)
    say("The experts that place moves most, and the share of their variation that each explains:")
    say("layer  expert  weight" + "".join(f"{name.replace('_', ' '):>12}" for name in _SHARES))
    for row in findings.rows[:ROWS_SHOWN]:
        shares = "".join(f"{row[name]:12.1%}" for name in _SHARES)
        say(f"{row['layer']:5}{row['expert']:8}{row['mean_weight']:8.3f}{shares}")
    say()
    show(findings)

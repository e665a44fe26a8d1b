"""Keys from Secret blocks. A parameter names only a variable, as Prefect stores it in clear."""

from collections.abc import Sequence
from typing import Annotated, Any

from prefect.blocks.system import Secret
from pydantic import StringConstraints

from blind_earth.errors import InputError

Variable = Annotated[str, StringConstraints(pattern=r"^[A-Z][A-Z0-9_]*$")]
"""So the server refuses a run that is given a key in place of its variable."""


def read_secrets(variables: Sequence[str]) -> dict[str, str]:
    """OPENAI_API_KEY comes from the block openai-api-key. So a block serves one variable alone."""
    return {name: _read(name, name.lower().replace("_", "-")) for name in variables}


def _read(variable: str, name: str) -> str:
    try:
        block: Any = Secret.load(name)
    except ValueError:
        # Its own message may quote the block.
        raise InputError(
            f"`secrets` names {variable}, but the server has no Secret block {name}. Add one "
            "under Blocks in Prefect's UI."
        ) from None
    value = block.value.get_secret_value()
    if not (isinstance(value, str) and value.strip() and value.strip().isprintable()):
        raise InputError(
            f"The Secret block {name} is empty, or is not one line of text. Save {variable} in "
            "it as a string."
        )
    return value.strip()

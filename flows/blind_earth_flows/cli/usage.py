"""What the command says when its arguments cannot be parsed."""

from cyclopts import CycloptsError, UnknownOptionError

from blind_earth.errors import near_match


def explain(error: CycloptsError) -> str:
    error.verbose = False
    problem = _unknown_flag(error) if isinstance(error, UnknownOptionError) else str(error)
    command = " ".join(["blind-earth", *(error.command_chain or ())])
    return f"{problem} See `{command} --help`."


def _unknown_flag(error: UnknownOptionError) -> str:
    """Cyclopts would offer a flag that only looks alike, and some flags cost money."""
    # Without its value, which may be a key.
    flag = (error.token.keyword or error.token.value).partition("=")[0]
    word = flag.lstrip("-").replace("_", "-")
    arguments = error.argument_collection
    if word in ("model", "models") and any(one.field_info.name == "models" for one in arguments):
        return f"Unknown option: {flag}. Name a model with no flag before it, as provider:name."
    known = [name[2:] for one in arguments for name in one.names if name.startswith("--")]
    # A flag's opposite is spelt much like it.
    alike = [name for name in known if _is_negative(name) == _is_negative(word)]
    meant = near_match(word, alike)
    return f"Unknown option: {flag}." + (f" Did you mean --{meant}?" if meant else "")


def _is_negative(word: str) -> bool:
    return word.startswith("no") and not word.startswith("not")

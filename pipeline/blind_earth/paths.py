"""Spelling a path for the C libraries, which do not take it as Python does."""

import re
from pathlib import PurePath


def sqlite_uri(absolute: PurePath) -> str:
    r"""SQLite refuses a URI with a host, so that of \\host\share stays in the path."""
    return re.sub("^file://(?!/)", "file:////", absolute.as_uri())

"""Paths that the C libraries would not take as Python does."""

import re
from pathlib import Path, PurePath

from blind_earth.errors import InputError

# Path has made one slash of a URL's two. A single letter before the colon is a drive.
_ADDRESS = re.compile(
    r"[a-zA-Z][\w+.-]+:(/|$)|/vsi(s3|gs|az|adls|oss|swift|curl|hdfs|webhdfs|mem|zip)(_streaming)?\b"
)


def check_local(folder: Path) -> Path:
    """GDAL would take such a folder for a bucket or a server."""
    if found := _ADDRESS.match(folder.as_posix()):
        # Only its beginning, as the rest may hold a password.
        raise InputError(
            f"{found[0]}... is an address. An atlas is a local folder: give one as --out, and "
            "copy it to the object store afterwards."
        )
    return folder


def sqlite_uri(absolute: PurePath) -> str:
    r"""SQLite refuses a URI with a host, so that of \\host\share stays in the path."""
    return re.sub("^file://(?!/)", "file:////", absolute.as_uri())

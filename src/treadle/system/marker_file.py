"""A marker file is an empty file that a child inherits open, and that identifies its descendants.

It is needed on macOS, which hides the environment of its own programs, such as `sh` and `sleep`,
but not their open files.
"""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

LOWEST_DESCRIPTOR = 200
"""Scripts do not reuse so high a number, and a program that merely reads the file gets none."""


@dataclass(frozen=True)
class MarkerFile:
    path: str
    descriptor: int


def prefix_for(pid_file: Path) -> str:
    """Return how the path of each marker file that belongs to `pid_file` begins."""
    return f"{os.path.realpath(pid_file)}.marker-"


@contextmanager
def marker_file(pid_file: Path | None) -> Iterator[MarkerFile | None]:
    """Make a marker file beside `pid_file` or in the temporary folder, or else yield None."""
    marker = None
    with ExitStack() as stack:
        with suppress(OSError):
            prefix = prefix_for(pid_file or Path(tempfile.gettempdir(), "treadle"))
            descriptor, path = tempfile.mkstemp(
                prefix=os.path.basename(prefix), dir=os.path.dirname(prefix)
            )
            stack.callback(Path(path).unlink, missing_ok=True)
            stack.callback(os.close, descriptor)
            marker = MarkerFile(
                path, fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR)
            )
            stack.callback(os.close, marker.descriptor)
        yield marker


def has_inherited(process: psutil.Process, prefix: str) -> bool:
    """Tell whether `process` has inherited a marker file whose path begins with `prefix`."""
    return any(
        file.fd >= LOWEST_DESCRIPTOR and file.path.startswith(prefix)
        for file in process.open_files()
    )

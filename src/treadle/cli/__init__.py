"""This package is the command line. Its modules parse flags, call `commands`, and print."""

import gc
import sys

from treadle import __version__


def main() -> None:
    """Run the command that the arguments name, and exit with its code."""
    if sys.argv[1:] == ["--version"]:  # Loading click would take most of the time.
        sys.stdout.write(f"treadle {__version__}\n")
        return
    # Imports and replays make many objects that live on, and collecting them is wasted time.
    gc.set_threshold(50_000)
    from treadle.cli.root import dispatch

    dispatch()

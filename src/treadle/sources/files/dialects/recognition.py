"""This module helps a dialect to tell its tool's folders from ordinary ones."""

import re
from collections.abc import Callable
from pathlib import Path

from treadle.core.errors import TreadleError
from treadle.sources.files import layout
from treadle.sources.text.content import read_content
from treadle.sources.text.document import decode


def most_files(folder: Path, fits: Callable[[Path], object], ignored: re.Pattern[str]) -> bool:
    """Tell whether over half of the folder's files fit, apart from those with `ignored` paths."""
    paths = [path for path in layout.walk(folder) if not ignored.fullmatch(path)]
    return sum(1 for path in paths if fits(folder / path)) * 2 > len(paths)


def peek(path: Path) -> str:
    """Return a file's text, or nothing if it cannot be read."""
    try:
        return decode(read_content(path, path.name).raw, path.name).text
    except TreadleError:
        return ""

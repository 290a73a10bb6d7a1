"""This module describes a row of the table of file formats."""

import importlib
import re
from collections.abc import Callable
from typing import NamedTuple

from treadle.sources.formats.filenames import DATA
from treadle.sources.tasks.entries import ParseResult
from treadle.sources.text.document import Document


class FileFormat(NamedTuple):
    """This is one way to read a file."""

    name: str
    """The user sees this as the backlog's format, unless the reader gives a more exact name."""
    looks_for: str
    """The error for a file without tasks uses this phrase to say what was looked for.

    An empty phrase leaves the row out of that error. Such a row reads a special kind of list or of
    headings, and another row's phrase describes the usual kind.
    """
    read: Callable[[Document], ParseResult | None]
    """The reader returns None for a document that is not in this format."""
    suits: Callable[[str], bool] = lambda suffix: suffix not in DATA
    """This tells whether that error should mention the format for a file with a given suffix."""
    reading: str = ""
    """This clause says what a task is in the format, unless the reader gives a more exact one."""


def reader(
    path: str, pattern: str = "", *, always: tuple[str, ...] = (), never: tuple[str, ...] = DATA
) -> Callable[[Document], ParseResult | None]:
    """Return a reader that imports and calls the function at `path`, given as `module.function`.

    The function is called for files with an `always` suffix, and for others that contain
    `pattern`. A `never` suffix rules the format out: a box in YAML does not make a checklist.
    """
    module_name, _, function_name = path.rpartition(".")

    def is_worth_trying(document: Document) -> bool:
        if document.suffix in always:
            return True
        if not pattern or document.suffix in never:
            return False
        return bool(re.search(pattern, document.text))

    def read(document: Document) -> ParseResult | None:
        if not is_worth_trying(document):
            return None
        module = importlib.import_module(f"{__package__}.{module_name}")
        result: ParseResult | None = getattr(module, function_name)(document)
        return result

    return read

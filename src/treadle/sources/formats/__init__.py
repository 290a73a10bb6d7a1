"""This is the table of the file formats that Treadle reads.

The readers are tried in order, and the first that finds tasks wins. Importing all of them would
slow every start, so a reader is imported only when a file's suffix or a quick pattern suggests it.
"""

import importlib
import re
from collections.abc import Callable
from typing import NamedTuple

from treadle.sources.formats.filenames import CSV, DATA, JSON, MARKDOWN, TEXT, YAML
from treadle.sources.tasks.entries import ParseResult
from treadle.sources.text.document import Document


class FileFormat(NamedTuple):
    name: str
    looks_for: str
    """The error for a file without tasks uses this phrase to say what was looked for."""
    read: Callable[[Document], ParseResult | None]
    """The reader returns None for a document that is not in this format."""
    suits: Callable[[str], bool] = lambda suffix: suffix not in DATA
    """This tells whether that error should mention the format for a file with a given suffix."""


def _reader(
    path: str, pattern: str = "", *, always: tuple[str, ...] = (), never: tuple[str, ...] = DATA
) -> Callable[[Document], ParseResult | None]:
    """Return a reader that imports and calls the function at `path`, given as `module.function`.

    The function is called for files with an `always` suffix, and for others that contain
    `pattern`. A `never` suffix rules the format out: a box in YAML does not make a checklist.
    """
    module_name, _, function_name = path.partition(".")

    def is_worth_trying(document: Document) -> bool:
        if document.suffix in always:
            return True
        if not pattern or document.suffix in never:
            return False
        return bool(re.search(pattern, document.text))

    def read(document: Document) -> ParseResult | None:
        if not is_worth_trying(document):
            return None
        module = importlib.import_module(f"{__name__}.{module_name}")
        result: ParseResult | None = getattr(module, function_name)(document)
        return result

    return read


_BOX = r"[-*+•][ \t]*\[.?\]"
_SPECS = FileFormat("specs", "", _reader("specs.read", _BOX + r"[\\*~\[ \t]+(?:T\d\d|\d+\.)"))
_HEADINGS = FileFormat(
    "headings",
    'a heading for each task, like "## [ ] 1 — Do it"',
    _reader(
        "headings.read",
        r"(?im)^(?:#+ +(?:\[.{0,3}\]|\W{0,4}(?:task|issue|ticket|story|[a-z]{1,10}-?\d))"
        r"|[-*| ]{0,4}(?:status|verify|blocked.by|depends.on)\W)",
    ),
)
_CHECKLIST = FileFormat(
    "checklist",
    'Markdown list items with a box, like "- [ ] Do it"',
    _reader("checklist.read", r"\["),
)
_TABLE = FileFormat(
    "table", "a table with a title and a status column", _reader("table.read_markdown", r"\| ?:?--")
)
_RECORDS = 'a list of tasks, each with a "title" and usually a "status"'

FILE_FORMATS = (
    FileFormat(
        "json",
        _RECORDS,
        _reader("structured.read_json", r'\A\s*(?:\{|\[\s*[{"])', always=JSON, never=()),
        JSON.__contains__,
    ),
    FileFormat(
        "yaml",
        _RECORDS,
        _reader(
            "structured.read_yaml",
            r"\A(?:(?:#.*|---|\s*?)\r?\n)*+(?:[\w-]+:.*\n(?:[\w-]+:.*\n|[ #].*\n|\r?\n)*?)? *- "
            r"\{?(?:id|title|name|task|description): ",
            always=YAML,
        ),
        YAML.__contains__,
    ),
    FileFormat(
        "csv",
        'a header row with a column such as "Title", "Summary" or "Task"',
        _reader(
            "table.read_csv",
            r"(?i)\A(?:.*\n){0,3}?(?=.*[,;\t])(?:[^\n,;\t]{0,30}[,;\t]){0,9}?"
            r'"?(?:title|summary|task|name)"?[,;\t\r\n]',
            always=CSV,
        ),
        CSV.__contains__,
    ),
    _SPECS,
    _HEADINGS,
    _CHECKLIST,
    _TABLE,
    FileFormat("text", "", _reader("plain.read_markdown", always=MARKDOWN)),
    FileFormat("headings", "", _reader("headings.read_plain", always=MARKDOWN)),
    FileFormat("text", "one item a line", _reader("plain.read", always=TEXT), TEXT.__contains__),
)
SECTION_FORMATS = (
    _SPECS,
    _HEADINGS,
    _CHECKLIST,
    _TABLE,
    FileFormat("text", "list items", _reader("plain.read_section", r"\S")),
    FileFormat("headings", "", _reader("headings.read_section", "#")),
)
"""These formats are tried for one section of a file, named as `FILE#Heading`."""

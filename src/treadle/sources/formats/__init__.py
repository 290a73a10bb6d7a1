"""The formats that Treadle reads; the first match wins. A reader is imported when it is needed."""

import importlib
import re
from collections.abc import Callable
from typing import NamedTuple

from treadle.sources.formats.filenames import CSV, DATA, JSON, MARKDOWN, TEXT, YAML
from treadle.sources.tasks.entries import ParseResult
from treadle.sources.text.document import Document


class FileFormat(NamedTuple):
    """`read` returns None for content that is not in this format."""

    name: str
    looks_for: str
    read: Callable[[Document], ParseResult | None]
    suits: Callable[[str], bool] = lambda suffix: suffix not in DATA
    """Whether to name it when a file with this suffix holds no tasks."""


def _reader(
    where: str, sign: str = "", *, always: tuple[str, ...] = (), never: tuple[str, ...] = DATA
) -> Callable[[Document], ParseResult | None]:
    """The function `where`, for files with an `always` suffix, and for others that show `sign`.

    A suffix can rule a format out: a box in a YAML description does not make a checklist.
    """
    module, _, function = where.partition(".")

    def read(document: Document) -> ParseResult | None:
        suffix = document.suffix
        if suffix in always or (sign and suffix not in never and re.search(sign, document.text)):
            found: ParseResult | None = getattr(
                importlib.import_module(f"{__name__}.{module}"), function
            )(document)
            return found
        return None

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
    FileFormat("headings", "", _reader("headings.read_every", "#")),
)

"""This module holds the table of the file formats that Treadle reads.

The readers are tried in order, and the first that finds tasks wins. Importing all of them would
slow every start, so a reader is imported only when a file's suffix or a quick pattern suggests it.

A pattern only says that a reader is worth trying, and the reader decides. A format has several rows
if it has several readers. Those that accept ordinary headings, lists or lines come last, so that
they do not take a file which marks its tasks more clearly.
"""

import importlib
import re
from collections.abc import Callable
from typing import NamedTuple

from treadle.sources.formats.filenames import CSV, DATA, JSON, MARKDOWN, TEXT, YAML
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


# This matches a box and then a task's number, as in "- [ ] T001 Do it" or "- [x] 2.1 Do it".
_NUMBERED_BOX = r"[-*+•][ \t]*\[.?\][\\*~\[ \t]+(?:T\d\d|\d+\.)"
_TASK_HEADING_OR_FIELD = (
    # This matches a heading such as "## [ ] Do it", "## Task 3" or "## API-12 Do it".
    r"(?im)^(?:#+ +(?:\[.{0,3}\]|\W{0,4}(?:task|issue|ticket|story|[a-z]{1,10}-?\d))"
    # This matches a task's field, such as "Status: open" or "- **Depends on:** 2".
    r"|[-*| ]{0,4}(?:status|verify|blocked.by|depends.on)\W)"
)
# This matches the rule below a table's header, as in "|---|" or "| :-- |".
_TABLE_RULE = r"\| ?:?--"

# The next three patterns recognise data by its first lines, where the file's suffix does not tell.
# JSON starts with `{`, `[{` or `["`. A line such as "[ ] Do it" does not match.
_JSON_START = r'\A\s*(?:\{|\[\s*[{"])'
_YAML_START = (
    r"\A(?:(?:#.*|---|\s*?)\r?\n)*+"  # Comments, "---" and blank lines may come first.
    r"(?:[\w-]+:.*\n(?:[\w-]+:.*\n|[ #].*\n|\r?\n)*?)?"  # Keys such as "tasks:" may follow.
    r" *- \{?(?:id|title|name|task|description): "  # Then comes an item such as "- title: Do it".
)
# This matches a header row such as "id,title,status".
_CSV_START = (
    r"(?i)\A(?:.*\n){0,3}?"  # Up to three lines may come before the row.
    r"(?=.*[,;\t])"  # The row has more than one column.
    r"(?:[^\n,;\t]{0,30}[,;\t]){0,9}?"  # Up to nine short columns may come before the title's.
    r'"?(?:title|summary|task|name)"?[,;\t\r\n]'
)

# The task lists of spec-kit, Kiro and OpenSpec are checklists too, so they are tried first.
_SPECS = FileFormat("specs", looks_for="", read=_reader("specs.read", _NUMBERED_BOX))
_HEADINGS = FileFormat(
    "headings",
    'a heading for each task, like "## [ ] 1 — Do it"',
    _reader("headings.read", _TASK_HEADING_OR_FIELD),
)
_CHECKLIST = FileFormat(
    "checklist",
    'Markdown list items with a box, like "- [ ] Do it"',
    _reader("checklist.read", r"\["),
)
_TABLE = FileFormat(
    "table", "a table with a title and a status column", _reader("table.read_markdown", _TABLE_RULE)
)
_RECORDS = 'a list of tasks, each with a "title" and usually a "status"'

FILE_FORMATS = (
    FileFormat(
        "json",
        _RECORDS,
        _reader("structured.read_json", _JSON_START, always=JSON, never=()),
        suits=JSON.__contains__,
    ),
    FileFormat(
        "yaml",
        _RECORDS,
        _reader("structured.read_yaml", _YAML_START, always=YAML),
        suits=YAML.__contains__,
    ),
    FileFormat(
        "csv",
        'a header row with a column such as "Title", "Summary" or "Task"',
        _reader("table.read_csv", _CSV_START, always=CSV),
        suits=CSV.__contains__,
    ),
    _SPECS,
    _HEADINGS,
    _CHECKLIST,
    _TABLE,
    # In a Markdown file that is named as a backlog, such as TODO.md, ordinary list items are tasks
    # too. If that finds none, ordinary headings are.
    FileFormat("text", looks_for="", read=_reader("plain.read_markdown", always=MARKDOWN)),
    FileFormat("headings", looks_for="", read=_reader("headings.read_plain", always=MARKDOWN)),
    # In a plain text file, each line is a task.
    FileFormat(
        "text", "one item a line", _reader("plain.read", always=TEXT), suits=TEXT.__contains__
    ),
)
SECTION_FORMATS = (
    _SPECS,
    _HEADINGS,
    _CHECKLIST,
    _TABLE,
    # The user has named the section as the backlog, so its ordinary list items are tasks too. If
    # it has none, its ordinary headings are.
    FileFormat("text", "list items", _reader("plain.read_section", r"\S")),
    FileFormat("headings", looks_for="", read=_reader("headings.read_section", "#")),
)
"""These formats are tried for one section of a file, named as `FILE#Heading`."""

"""This package reads Markdown and plain text."""

from treadle.core.policy import Unit
from treadle.sources.formats.file_format import FileFormat, reader
from treadle.sources.formats.filenames import MARKDOWN, TEXT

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

# The task lists of spec-kit, Kiro and OpenSpec are checklists too, so they are tried first.
_SPECS = FileFormat("specs", looks_for="", read=reader("markdown.specs.read", _NUMBERED_BOX))
_HEADINGS = FileFormat(
    "headings",
    'a heading for each task, like "## [ ] 1 — Do it"',
    reader("markdown.headings.read", _TASK_HEADING_OR_FIELD),
)
_CHECKLIST = FileFormat(
    "checklist",
    'Markdown list items with a box, like "- [ ] Do it"',
    reader("markdown.checklist.read", r"\["),
)
_TABLE = FileFormat(
    "table", "a table with a title and a status column", reader("table.read_markdown", _TABLE_RULE)
)

_FILE = (
    _SPECS,
    _HEADINGS,
    _CHECKLIST,
    _TABLE,
    # In a Markdown file that is named as a backlog, such as TODO.md, ordinary list items are tasks
    # too. If that finds none, ordinary headings are.
    FileFormat("text", looks_for="", read=reader("markdown.plain.read_markdown", always=MARKDOWN)),
    FileFormat(
        "headings", looks_for="", read=reader("markdown.headings.read_plain", always=MARKDOWN)
    ),
    # In a plain text file, each line is a task.
    FileFormat(
        "text",
        "one item a line",
        reader("markdown.plain.read", always=TEXT),
        suits=TEXT.__contains__,
    ),
)
_SECTION = (
    _SPECS,
    _HEADINGS,
    _CHECKLIST,
    _TABLE,
    # The user has named the section as the backlog, so its ordinary list items are tasks too. If
    # it has none, its ordinary headings are.
    FileFormat("text", "list items", reader("markdown.plain.read_section", r"\S")),
    FileFormat("headings", looks_for="", read=reader("markdown.headings.read_section", "#")),
)
"""These formats are tried for one section of a file, named as `FILE#Heading`."""


def formats(unit: Unit, *, is_section: bool = False) -> tuple[FileFormat, ...]:
    return _SECTION if is_section else _FILE

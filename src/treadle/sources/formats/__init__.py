"""This module holds the table of the file formats that Treadle reads.

The readers are tried in order, and the first that finds tasks wins. Importing all of them would
slow every start, so a reader is imported only when a file's suffix or a quick pattern suggests it.

A pattern only says that a reader is worth trying, and the reader decides. Markdown comes last,
because it also accepts ordinary lists and lines.
"""

from treadle.core.policy import Unit
from treadle.sources.formats import markdown
from treadle.sources.formats.file_format import FileFormat, reader
from treadle.sources.formats.filenames import CSV, DATA, JSON, MARKDOWN, YAML

# The next three patterns recognise data by its first lines, where the file's suffix does not tell.
# JSON starts with `{`, `[{` or `["`. A line such as "[ ] Do it" does not match.
_JSON_START = r'\A\s*(?:\{|\[\s*[{"])'
_YAML_START = (
    r"\A(?>(?:(?:#.*|---|\s*?)\r?\n)*)"  # Comments, "---" and blank lines may come first.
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
# This matches frontmatter with a list of `todos`, which is how Cursor saves a plan.
_TODOS_IN_FRONTMATTER = r"\A\s*+---[ \t]*\r?\n(?:(?!---).*\n)*? *todos:"
# This matches the first lines of an Org file, such as "#+TITLE: Plans".
_ORG_SETTING = r"(?i)\A(?:.*\n){0,5}?#\+(?:title|todo|seq_todo|startup):"
# This matches the key under which BMAD lists its stories.
_SPRINT_STATUS = r"\A(?:(?:#.*|[\w-]+:.*|[ \t\r]*)\n)*?development_status:"

_RECORDS = 'a list of tasks, each with a "title" and usually a "status"'

_STRUCTURED_FORMATS = (
    FileFormat(
        "cursor-plan",
        looks_for="",
        read=reader("structured.read_cursor_plan", _TODOS_IN_FRONTMATTER),
        reading="each of the frontmatter's todos is a task",
    ),
    FileFormat(
        "json",
        _RECORDS,
        reader("structured.read_json", _JSON_START, always=JSON, never=()),
        suits=JSON.__contains__,
        reading="each record is a task",
    ),
    FileFormat(
        "yaml",
        _RECORDS,
        reader("structured.read_yaml", f"{_YAML_START}|{_SPRINT_STATUS}", always=YAML),
        suits=YAML.__contains__,
        reading="each record is a task",
    ),
    FileFormat(
        "csv",
        'a header row with a column such as "Title", "Summary" or "Task"',
        reader("table.read_csv", _CSV_START, always=CSV),
        suits=CSV.__contains__,
        reading="each row is a task",
    ),
)


def file_formats(unit: Unit = "") -> tuple[FileFormat, ...]:
    """Return the formats in the order in which to try them. `unit` applies only to outlines."""
    read_org = "org.read_boxes" if unit == "box" else "org.read"
    org = FileFormat(
        "org",
        'headlines such as "* TODO Do it"',
        reader(read_org, _ORG_SETTING, always=(".org",), never=(*DATA, *MARKDOWN)),
        suits=".org".__eq__,
    )
    return (org, *_STRUCTURED_FORMATS, *markdown.formats(unit))

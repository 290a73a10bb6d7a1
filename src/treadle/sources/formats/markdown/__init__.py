"""This package reads the tasks of Markdown and plain text, starting from the document's outline.

Start with `choice`, which decides how a document is read and warns if it could be read otherwise.

    readings       offers each way to read the document
    dialects       describes the plans whose headings are numbered, such as those of ralphex
    units          decides between such headings and the boxes under them
    checklist      reads boxes, and `specs` those of spec-kit, Kiro and OpenSpec
    headings       reads the headings that `task_headings` or a dialect picks out
    steps          reads the boxes under such a heading
    tables         reads the rows of tables
    plain          reads bullets and plain lines
    board          reads a Kanban board
    summaries      joins a list or table of phases with the phases' sections
    plan_status    applies the status of the plan as a whole

`blocks`, `context` and `holds` interpret the words in and above a heading or a list item.
"""

from treadle.core.policy import Unit
from treadle.sources.formats.file_format import FileFormat
from treadle.sources.formats.filenames import DATA
from treadle.sources.tasks.entries import ParseResult
from treadle.sources.text.document import Document

_LOOKS_FOR = (
    'Markdown list items with a box, like "- [ ] Do it"; a heading for each task, like'
    ' "## Task 1: Do it"; a table with a title and a status column; and a list that is not part of'
    " a longer document. If each plain heading is a task, pass --unit heading"
)


def formats(unit: Unit, *, is_section: bool = False) -> tuple[FileFormat, ...]:
    """Return the format for a whole file, or for the section that is named as `FILE#Heading`."""

    def read(document: Document) -> ParseResult | None:
        if document.suffix in DATA:  # A box in YAML does not make a checklist.
            return None
        from treadle.sources.formats.markdown import choice  # Other formats need none of it.

        return choice.read(document, unit, is_section)

    return (FileFormat("markdown", _LOOKS_FOR, read),)

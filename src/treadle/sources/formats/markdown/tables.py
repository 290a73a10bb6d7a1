"""This module reads the Markdown tables that give tasks a status. Others are rarely about tasks."""

import re
from collections.abc import Collection, Iterator

from treadle.sources.formats.markdown.dialects import Label, label_of
from treadle.sources.formats.records import role_of
from treadle.sources.formats.table import STATUS_ROLES, TITLE_ROLES, Row, Table, read_tables
from treadle.sources.tasks.entries import ParseResult
from treadle.sources.tasks.slots import Slot, most_used_words, words_for_marks
from treadle.sources.tasks.statuses import state_of_status
from treadle.sources.text.markdown import Line, strip_markup
from treadle.sources.text.outline import Outline
from treadle.sources.text.tree import Node

_CELL = re.compile(r"\| ?((?:\\.|[^|\\])*+)(?=\||(?<=[^|\s])$)")

_WORK_COLUMN = re.compile(r"(?:tasks?|stor(?:y|ies)|tickets?|issues?|to.?do|id)\b", re.I)
_TITLE_COLUMN = re.compile(r"(?:phase|stage|step|milestone|deliverable|slice|epic)s?\W*", re.I)


class Tables:
    """These are the tables of one document that have a status column."""

    def __init__(self, outline: Outline) -> None:
        self._document = outline.document
        self._tables: list[tuple[Table, list[Line]]] = []
        for lines in outline.tables():
            header = _cells(lines[0])
            globs_at = [at for at, cell in enumerate(header) if role_of(cell.text).name == "allow"]
            rows = (_cells(line, globs_at) for line in lines[2:])
            table = Table(header, [row for row in rows if len(row) >= len(header)])
            if table.roles & STATUS_ROLES:
                self._tables.append((table, lines))

    @property
    def have_task_column(self) -> bool:
        """Tell whether a column such as "Task" or "ID" says that the rows are work."""
        return any(
            _WORK_COLUMN.match(cell.text) for each, _ in self._tables for cell in each.header
        )

    def read(self) -> ParseResult | None:
        """Return a task for each row of the tables that also have a column of titles."""
        titled = [(table, lines) for table, lines in self._tables if table.roles & TITLE_ROLES]
        if not titled:
            guessed = ((_with_title(table), lines) for table, lines in self._tables)
            titled = [(table, lines) for table, lines in guessed if table]
        result = read_tables(self._document, [table for table, _ in titled], "|")
        if not (result.entries and result.is_clearly_backlog):
            return None
        labels = {self._document.place(row[0].start): label for label, _, row in self._labelled()}
        for entry in result.entries:
            entry.line_numbers = [int(entry.task.location.rpartition(":")[2])]
            if label := labels.get(entry.task.location):
                entry.aliases += (f"{label.noun} {label.number}",)
        first = result.entries[0]
        first.line_numbers = [
            *first.line_numbers,
            *(n.number for _, lines in titled for n in lines),
        ]
        result.format, result.reading = "table", "each row of the table is a task"
        return result

    def status_cells(self) -> dict[tuple[str, str], Slot]:
        """Return the status cell of each row that names a numbered heading, by its label's key."""
        cells: dict[tuple[str, str], Node] = {}
        for label, header, row in self._labelled():
            columns = (at for at, cell in enumerate(header) if role_of(cell.text).name == "status")
            if (column := next(columns, None)) is not None:
                cells.setdefault(label.key, row[column])
        usual_words = most_used_words(cell.text for cell in cells.values())
        slots = {}
        for key, cell in cells.items():
            raw = self._document.text[cell.start : cell.end]
            words = words_for_marks(raw if state_of_status(raw) else "", usual_words)
            slots[key] = Slot(raw, (cell.start, cell.end), words=words)
        return slots

    def _labelled(self) -> Iterator[tuple[Label, Row, Row]]:
        """Yield the label, header and cells of each row that is numbered like "Phase 2"."""
        for table, _ in self._tables:
            names = [cell.text for cell in table.header[:3]]
            for row in table.rows:
                texts = [row[0].text, *(f"{name} {row[0].text}" for name in names)]
                if label := next(filter(None, map(label_of, texts)), None):
                    yield label, table.header, row


def _with_title(table: Table) -> Table | None:
    """Return a table of phases or the like, with a column that is named as that of the titles."""
    named = [at for at, cell in enumerate(table.header) if _TITLE_COLUMN.fullmatch(cell.text)]
    with_words = table.unknown_columns()
    if not (named and with_words):
        return None
    if named[0] in with_words:
        return table.with_role(named[0], "title")
    return table.with_role(with_words[0], "title").with_role(named[0], "id")


def _cells(line: Line, globs_at: Collection[int] = ()) -> Row:
    """Return the cells without markup. In the columns `globs_at`, a star is no markup."""
    cells: Row = []
    for match in _CELL.finditer(line.text):
        padded, content = match[1], match[1].strip()
        start = line.text_at + match.start(1)
        if content:
            start += len(padded) - len(padded.lstrip())
        text = content if len(cells) in globs_at else strip_markup(padded)
        cells.append(Node(text, start, start + len(content), key_at=start))
    return cells

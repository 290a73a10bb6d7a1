"""This module reads a task from each row of a CSV file, or of tables that are found elsewhere."""

import dataclasses
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from treadle.core.errors import TreadleError
from treadle.core.model import Section
from treadle.core.text import join_names
from treadle.sources.formats.filenames import CSV
from treadle.sources.formats.record_status import RecordStatuses, has_status
from treadle.sources.formats.records import Record, is_bookkeeping, key_words, role_of
from treadle.sources.limits import check_count
from treadle.sources.tasks.entries import ParseResult
from treadle.sources.tasks.references import Reference
from treadle.sources.tasks.sections import add_section, kept_text
from treadle.sources.tasks.statuses import state_of_word
from treadle.sources.text.document import Document, Edit
from treadle.sources.text.tree import MAX_NODES, Node, too_many_values_error

Row = list[Node]
STATUS_ROLES = {"status", "flag", "finished at"}
TITLE_ROLES = {"title", "body"}
_MAX_ROWS_TO_HEADER = 20
_OTHER_STATUS_NAME = re.compile(r"progress|stage|column|lane|list|estado|statut|stato", re.I)
_TOTALS_LABEL = re.compile(r"(?:grand |sub)?totals?:?|sum:?", re.I)


class Table(NamedTuple):
    header: Row
    rows: list[Row]

    @property
    def roles(self) -> set[str]:
        return _column_roles(self.header)

    def unknown_columns(self) -> list[int]:
        """Return the indexes of the columns that have no known role, and that hold words."""
        return [
            index
            for index, column in enumerate(self.header)
            if column.text
            and not (role_of(column.text).name or is_bookkeeping(column.text))
            and any(
                re.search(r"[^\W\d]{2}", cell.text)
                for row in self.rows
                for cell in row[index : index + 1]
            )
        ]

    def with_role(self, column: int, role: str) -> "Table":
        """Return the table with the column at this index renamed to `role`."""
        names = [cell.text for cell in self.header]
        header = list(self.header)
        header[column] = dataclasses.replace(header[column], value=role)
        # A header that is repeated further down would no longer be recognised.
        return Table(header, [row for row in self.rows if [cell.text for cell in row] != names])


class _HeaderGuess(NamedTuple):
    known_columns: int
    row_index: int
    delimiter: str


class _TaskRow(NamedTuple):
    record: Record
    column_names: list[str]
    cell_count: int
    notes: list[str]
    """Todoist exports the notes on a task as rows below it."""


def read_csv(document: Document) -> ParseResult | None:
    guesses = [_guess_header(document, delimiter) for delimiter in ",;\t|"]
    guess = max(guesses, key=lambda each: (each.known_columns, -each.row_index, each.delimiter))
    columns_needed = 1 if document.suffix in CSV else 2
    if guess.known_columns < columns_needed:
        return None
    header, *rows = islice(_csv_rows(document, guess.delimiter, strict=True), guess.row_index, None)
    table = _with_status_column(Table(header, rows))
    titled, warnings = _with_title_column(document, table)
    result = read_tables(document, [titled], guess.delimiter)
    result.warnings += warnings
    if not STATUS_ROLES & table.roles:
        result.prepare_edits = _status_column_edits(document.text, table, guess.delimiter)
    result.format = "csv"
    above_header = document.text[: document.text.rfind("\n", 0, header[0].start) + 1]
    preamble = "\n".join(line.rstrip(guess.delimiter) for line in above_header.splitlines())
    key = add_section(result, document.name, Section(text=kept_text(preamble)))
    for entry in result.entries:
        entry.task = replace(entry.task, section=key)
    return result if result.entries else None


def _column_roles(header: Row) -> set[str]:
    return {role_of(cell.text).name for cell in header if len(cell.text) < 60} - {""}


def _with_status_column(table: Table) -> Table:
    """Let a column such as "Stage" give the statuses, if it holds nothing else."""
    for index, column in enumerate(() if table.roles & STATUS_ROLES else table.header):
        if not _OTHER_STATUS_NAME.fullmatch(column.text):
            continue
        cells = (cell for row in table.rows for cell in row[index : index + 1])
        states = {state_of_word(cell.text) for cell in cells if cell.text}
        if None not in states and states & {"open", "done"}:
            return table.with_role(index, "status")
    return table


def _with_title_column(document: Document, table: Table) -> tuple[Table, list[str]]:
    """Let an unknown column give the titles if no known one does. Warn if that was a choice."""
    if table.roles & TITLE_ROLES:
        return table, []
    place, remedy = document.place(table.header[0].start), 'name the right column "Title"'
    columns = table.unknown_columns()
    if not columns:
        names = join_names([f'"{cell.text}"' for cell in table.header], 10)
        raise TreadleError(
            f"{place}: none of the columns {names} holds titles", f"Add one, or {remedy}."
        )
    chosen = table.header[columns[0]].text
    warning = f'{place}: the column "{chosen}" gives the titles. If that is wrong, {remedy}'
    return table.with_role(columns[0], "title"), [warning] * (len(columns) > 1)


def _guess_header(document: Document, delimiter: str) -> _HeaderGuess:
    """Return the row that is likeliest to be the header, if cells end at `delimiter`."""
    best = _HeaderGuess(0, 0, delimiter)
    best_has_title = False
    widest = 0
    with suppress(TreadleError):
        for index, row in enumerate(islice(_csv_rows(document, delimiter), _MAX_ROWS_TO_HEADER)):
            width = sum(1 for cell in row if cell.text)
            is_data = width <= widest and _looks_like_data(row)
            widest = max(widest, width)
            roles = _column_roles(row)
            has_title = bool(roles & TITLE_ROLES)
            could_be_header = not is_data and (has_title or (width > 1 and bool(roles)))
            if could_be_header and (has_title, len(roles)) > (best_has_title, best.known_columns):
                best, best_has_title = _HeaderGuess(len(roles), index, delimiter), has_title
            if best.known_columns > 1 and best_has_title:
                return best
    # Any delimiter fits a single column, so count only a comma or one that the first line has.
    first_line = document.text[:2000].partition("\n")[0]
    if delimiter == "," or delimiter in first_line:
        return best
    return best._replace(known_columns=0)


def _looks_like_data(row: Row) -> bool:
    """Tell whether the row opens with a number or names no column. A later "todo" is no name."""
    names = [row[0], *(cell for cell in row[1:] if not state_of_word(cell.text))]
    return row[0].text.isdigit() or not _column_roles(names)


def _csv_rows(document: Document, delimiter: str, *, strict: bool = False) -> Iterator[Row]:
    """Yield the rows that are not blank. With `strict`, a quote that is left open is an error.

    The csv module is of no use here, because it cannot say where a cell stands.
    """
    text = document.text
    # Group 1 is a cell in quotes, and group 2 is any other cell.
    cell_pattern = re.compile(
        rf' *+(?:("(?:[^"]++|"")*+") *+(?![^{delimiter}\r\n])|([^{delimiter}\r\n]*+))'
    )
    position = row_count = cell_count = 0
    row: Row = []
    while position <= len(text):
        match = cell_pattern.match(text, position)
        assert match
        if match[1]:
            start, raw = match.start(1), match[1]
            value = raw[1:-1].replace('""', '"')
        else:
            start, raw = match.start(2), match[2].rstrip()
            value = raw
            if strict and raw.startswith('"') and raw.count('"') == 1:
                raise TreadleError(
                    f"{document.place(start)}: a quoted cell is not closed properly",
                    'End it with a quote, and write a quote inside it as "".',
                )
        row.append(Node(value.replace("\xa0", " "), start, start + len(raw), key_at=start))
        cell_count += 1
        if cell_count > MAX_NODES:
            raise too_many_values_error(document.name)
        position = match.end() + (2 if text.startswith("\r\n", match.end()) else 1)
        if not text.startswith(delimiter, match.end()):
            if any(cell.text for cell in row):
                check_count(row_count, document.name)
                row_count += 1
                yield row
            row = []


def _status_column_edits(text: str, table: Table, delimiter: str) -> list[Edit]:
    """Return the edits that add an empty status column after the last column."""
    is_capitalised = any(cell.text[:1].isupper() for cell in table.header)
    column_name = "Status" if is_capitalised else "status"
    width = len(table.header)
    edits = []
    for row in (table.header, *table.rows):
        if len(row) < width:
            continue
        end = row[width - 1].end
        while text.startswith(" ", end):
            end += 1
        new_cell = column_name if row is table.header else ""
        edits.append(Edit(end, end, delimiter + new_cell))
    return edits


def _record(header: Row, row: Row) -> Record:
    members: dict[str, Node] = {}
    for index, column in enumerate(header):
        name = column.text
        cell = row[index] if index < len(row) else Node("", row[-1].end, row[-1].end)
        if name not in members:
            members[name] = cell
        elif role_of(name).name not in (*STATUS_ROLES, "title", "id"):
            # Jira repeats a column for each label and link.
            members[name] = Node([*members[name].as_list, cell], cell.start, cell.end)
    members.pop("", None)
    return Record(Node(members, row[0].start, row[-1].end))


def _task_rows(
    document: Document, tables: list[Table], delimiter: str, result: ParseResult
) -> list[_TaskRow]:
    """Return the rows that are tasks. Add an error or a warning to `result` for a faulty row."""
    task_rows: list[_TaskRow] = []
    for header, rows in tables:
        column_names = [cell.text for cell in header]
        is_todoist = {"type", "content"} <= set(map(key_words, column_names))
        for row in rows:
            texts = [cell.text for cell in row]
            filled = [text for text in texts if text]
            if texts == column_names or not filled or _TOTALS_LABEL.fullmatch(filled[0]):
                continue
            record, place = _record(header, row), document.place(row[0].start)
            row_type = record.first("type").text.lower() if is_todoist else ""
            if any(texts[len(header) :]):
                result.errors.append(
                    f"{place}: this row is skipped: it has {len(row)} cells, and the header"
                    f' {len(header)}. Put quotes around a cell that holds "{delimiter}".'
                )
            elif row_type == "note" and task_rows:
                task_rows[-1].notes.append(record.title)
            elif row_type in ("section", "note", "meta"):
                continue
            elif record.title:
                task_rows.append(_TaskRow(record, column_names, len(row), []))
            elif len(filled) > 1:
                result.warnings.append(f"{place}: this row has no title, so it is not a task")
    return task_rows


def read_tables(document: Document, tables: list[Table], delimiter: str) -> ParseResult:
    result = ParseResult([])
    rows = _task_rows(document, tables, delimiter, result)
    check_count(len(rows), document.name)
    row_by_start = {row.record.node.start: row for row in rows}

    def locate_cell(column_name: str, record: Record) -> tuple[int, tuple[str, str]]:
        """Return where a row that stops short gets this cell, and the delimiters before it."""
        row = row_by_start[record.node.start]
        names = row.column_names
        column = names.index(column_name) if column_name in names else len(names)
        return record.node.end, (delimiter * (column + 1 - row.cell_count), "")

    records = [row.record for row in rows]
    statuses = RecordStatuses(document, records, locate_cell=locate_cell)
    # A spreadsheet may write the id 7 as 7.0.
    ids_are_floats = all(re.fullmatch(r"\d+\.0", record.first("id").text) for record in records)
    for position, row in enumerate(rows):
        task, fields, has_explicit_id = row.record.to_task(document)
        task = replace(
            task,
            id=task.id.removesuffix(".0") if ids_are_floats else task.id,
            body="\n\n".join(filter(None, (task.body, *row.notes))),
            priority=(fields.rank_or_default, position),
        )
        entry = statuses.make_entry(row.record, task, fields, has_explicit_id=has_explicit_id)
        entry.aliases = tuple(row.record.texts("id"))
        entry.blocks = [Reference(text) for text in row.record.texts("blocks")]
        entry.epic = fields.scalars.get("type", "").lower() == "epic"
        result.entries.append(entry)
    result.is_clearly_backlog = any(map(has_status, records))
    return result

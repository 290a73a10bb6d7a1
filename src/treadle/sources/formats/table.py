"""A row for each task: CSV from a spreadsheet or a tracker, or a Markdown table."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, islice

from msgspec.structs import replace

from treadle.core.errors import TreadleError
from treadle.sources.formats.filenames import CSV
from treadle.sources.formats.record_status import RecordStatuses, has_status
from treadle.sources.formats.records import Record, role, words
from treadle.sources.limits import check_count
from treadle.sources.tasks.entries import ParseResult
from treadle.sources.tasks.references import Reference
from treadle.sources.text.document import Document, Edit
from treadle.sources.text.markdown import Line, parse_lines, strip_markup
from treadle.sources.text.tree import MAX_NODES, Node, too_many_values_error

Row = list[Node]
_STATUS = {"status", "flag", "finished at"}
_HEADER_WITHIN = 20
_SUMMARY = re.compile(r"(?:grand |sub)?totals?:?|sum:?", re.I)


def read_csv(document: Document) -> ParseResult | None:
    known, at, delimiter = max(_header(document, delimiter) for delimiter in ",;\t|")
    if known < (1 if document.suffix in CSV else 2):
        return None
    header, *rows = islice(_rows(document, delimiter, strict=True), -at, None)
    reading = _reading(document, [(header, rows)], delimiter)
    if not _STATUS & _roles(header):
        name = "Status" if any(cell.text[:1].isupper() for cell in header) else "status"
        reading.prepare_edits = [
            Edit(end, end, delimiter + name * (row is header))
            for row in (header, *rows)
            if len(row) >= len(header) and (end := _cell_end(document.text, row[len(header) - 1]))
        ]
    reading.format = "csv"
    return reading if reading.entries else None


def read_markdown(document: Document) -> ParseResult | None:
    """Tables are used for much else, so one counts only with a title and a status."""
    tables = []
    lines = parse_lines(document)
    for is_row, run in groupby(lines, lambda line: line.kind == "text" and line.text[0] == "|"):
        rows = [_cells(line) for line in run] if is_row else []
        if len(rows) > 2 and (roles := _roles(rows[0])) & _STATUS and roles & {"title", "body"}:
            tables.append((rows[0], [row for row in rows[2:] if len(row) >= len(rows[0])]))
    reading = _reading(document, tables, "|")
    return reading if reading.entries and reading.is_clearly_backlog else None


def _cells(line: Line) -> Row:
    cells = []
    for cell in re.finditer(r"\| ?((?:\\.|[^|\\])*+)(?=\||(?<=[^|\s])$)", line.text):
        start = line.text_at + cell.start(1)
        start += len(cell[1]) - len(cell[1].lstrip()) if cell[1].strip() else 0
        cells.append(Node(strip_markup(cell[1]), start, start + len(cell[1].strip()), start))
    return cells


def _roles(header: Row) -> set[str]:
    return {role(cell.text)[0] for cell in header if len(cell.text) < 60} - {""}


def _header(document: Document, delimiter: str) -> tuple[int, int, str]:
    """How many known columns the likeliest header has, and minus its index: earlier is better."""
    best = (0, 0)
    with suppress(TreadleError):
        for index, row in enumerate(islice(_rows(document, delimiter), _HEADER_WITHIN)):
            if (roles := _roles(row)) & {"title", "body"}:
                best = max(best, (len(roles), -index))
                if len(roles) > 1:
                    break
    # Between equals, the delimiter that splits the header; and a comma if none does.
    splits = delimiter in document.text[:2000].partition("\n")[0]
    return best[0] * (splits or delimiter == "," or best[0] > 1), best[1], delimiter


def _rows(document: Document, delimiter: str, *, strict: bool = False) -> Iterator[Row]:
    """The rows that are not blank. The csv module cannot say where a cell stands."""
    text = document.text
    cell = re.compile(
        rf' *+(?:("(?:[^"]++|"")*+") *+(?![^{delimiter}\r\n])|([^{delimiter}\r\n]*+))'
    )
    at = count = cells = 0
    row: Row = []
    while at <= len(text):
        match = cell.match(text, at)
        assert match
        start, raw = match.start(1 if match[1] else 2), match[1] or match[2].rstrip()
        if strict and not match[1] and raw.count('"') == 1 and raw[0] == '"':
            raise TreadleError(
                f"{document.place(start)}: a quoted cell is not closed properly",
                'End it with a quote, and write a quote inside it as "".',
            )
        value = raw[1:-1].replace('""', '"') if match[1] else raw
        row.append(Node(value.replace("\xa0", " "), start, start + len(raw), start))
        if (cells := cells + 1) > MAX_NODES:
            raise too_many_values_error(document.name)
        at = match.end() + 1 + text.startswith("\r\n", match.end())
        if not text.startswith(delimiter, match.end()):
            if any(each.text for each in row):
                check_count(count, document.name)
                count += 1
                yield row
            row = []


def _cell_end(text: str, cell: Node) -> int:
    spaces = re.compile(" *").match(text, cell.end)
    return spaces.end() if spaces else cell.end


def _record(header: Row, row: Row) -> Record:
    members: dict[str, Node] = {}
    for index, name in enumerate(header):
        cell = row[index] if index < len(row) else Node("", row[-1].end, row[-1].end)
        if name.text not in members:
            members[name.text] = cell
        elif role(name.text)[0] not in (*_STATUS, "title", "id"):
            # Jira repeats a column for each label and link.
            members[name.text] = Node([*members[name.text].as_list, cell], cell.start, cell.end)
    members.pop("", None)
    return Record(Node(members, row[0].start, row[-1].end))


def _reading(
    document: Document, tables: list[tuple[Row, list[Row]]], delimiter: str
) -> ParseResult:
    reading = ParseResult([])
    records: list[Record] = []
    shapes = {}
    notes: dict[int, list[str]] = defaultdict(list)
    for header, rows in tables:
        names = [cell.text for cell in header]
        todoist = {"type", "content"} <= set(map(words, names))
        for row in rows:
            filled = [cell.text for cell in row if cell.text]
            if [cell.text for cell in row] == names or not filled or _SUMMARY.fullmatch(filled[0]):
                continue
            record, where = _record(header, row), document.place(row[0].start)
            kind = record.first("type").text.lower() if todoist else ""
            if any(cell.text for cell in row[len(header) :]):
                reading.errors.append(
                    f"{where}: this row is skipped: it has {len(row)} cells, and the header"
                    f' {len(header)}. Put quotes around a cell that holds "{delimiter}".'
                )
            elif kind == "note" and records:
                notes[len(records) - 1].append(record.title)
            elif kind in ("section", "note", "meta"):
                continue
            elif record.title:
                records.append(record)
                shapes[record.node.start] = names, len(row)
            elif len(filled) > 1:
                reading.warnings.append(f"{where}: this row has no title, so it is not a task")
    check_count(len(records), document.name)

    def room(key: str, record: Record) -> tuple[int, tuple[str, str]]:
        """A row may stop short of its last columns."""
        names, length = shapes[record.node.start]
        column = names.index(key) if key in names else len(names)
        return record.node.end, (delimiter * (column + 1 - length), "")

    statuses = RecordStatuses(document, records, room=room)
    # A spreadsheet may write the id 7 as 7.0.
    floats = all(re.fullmatch(r"\d+\.0", record.first("id").text) for record in records)
    for position, record in enumerate(records):
        task, fields, has_explicit_id = record.task(document)
        own = task.id.removesuffix(".0") if floats else task.id
        body = "\n\n".join(filter(None, (task.body, *notes[position])))
        task = replace(task, id=own, body=body, priority=(fields.rank_or_default, position))
        entry = statuses.make_entry(record, task, fields, has_explicit_id, "open")
        entry.aliases = tuple(record.texts("id"))
        entry.blocks = [Reference(text) for text in record.texts("blocks")]
        entry.epic = fields.scalars.get("type", "").lower() == "epic"
        reading.entries.append(entry)
    reading.is_clearly_backlog = any(map(has_status, records))
    return reading

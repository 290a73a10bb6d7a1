"""This module creates the three fixed pages of the memory folder, and adds lines to them.

INDEX.md lists the notes by category. STATE.md holds the open questions for a person. LEDGER.md is
a table of failures, each with the note that it led to. Existing pages may be in Korean.
"""

import re
from collections.abc import Iterator
from datetime import date
from pathlib import Path

from treadle.notebook.lesson import CATEGORIES
from treadle.notebook.notes import Note, linked_names
from treadle.notebook.pages import Page, escaped

_STATE_SECTIONS = ("Working on", "Next steps", "Open questions", "Recent decisions")
_KOREAN_SECTIONS = ("지금 하던 것", "다음 단계", "열린 질문", "최근 결정")
_LEDGER_HEADER = ("| date | symptom | stage | note |", "|---|---|---|---|")
_LEDGER_DIVIDER = re.compile(r"\s*\|(?:\s*:?-+:?\s*\|){4}\s*")
_STATISTICS = "> notes {} · verified {}% · updated: {}"
_FIGURE = re.compile(r"(?P<date>\d{4}-\d\d-\d\d)|(?P<percent>\d+(?:\.\d+)?(?= ?%))|(?P<total>\d+)")
_BULLET = r"^(?:[-*+]|\d+\.)\s+"
# An item that starts with a bracket is a placeholder, such as "- (none)".
_LIST_ITEM = _BULLET + r"[^\s(]"


def today() -> str:
    return date.today().isoformat()


def index(root: Path) -> Page:
    sections = "".join(f"\n## {name}\n" for name in CATEGORIES)
    template = f"# Memory Index\n\n{_STATISTICS.format(0, 0, today())}\n{sections}"
    return Page(root, "INDEX.md", template)


def state(root: Path) -> Page:
    sections = "".join(f"\n## {name}\n\n- (none)\n" for name in _STATE_SECTIONS)
    return Page(root, "STATE.md", f"# STATE — session handoff\n{sections}")


def ledger(root: Path) -> Page:
    template = "\n".join(("# LEDGER — failure ledger", "", *_LEDGER_HEADER, ""))
    return Page(root, "LEDGER.md", template)


def index_entries(page: Page) -> Iterator[str]:
    """Yield each line of the index that links to a note or is a list item, without its bullet."""
    for line in map(str.strip, page.lines):
        if linked_names(line) or re.match(_LIST_ITEM, line):
            yield re.sub(_BULLET, "", line)


def add_to_index(page: Page, note: Note, category: str) -> None:
    if not any(note.name in linked_names(line) for line in page.lines):
        page.add_item((category,), f"- [[{note.name}]] — {escaped(note.title, 200)}")


def update_statistics(page: Page, notes: list[Note]) -> None:
    """Update the line of figures under the index's title, or add that line."""
    percent_verified = round(100 * sum(note.verified for note in notes) / max(len(notes), 1))
    for number, line in enumerate(page.lines):
        if line.startswith("##"):
            break
        if line.startswith(">") and "%" in line and _FIGURE.search(line):
            page.lines[number] = _replace_figures(line, len(notes), percent_verified)
            return
    after_title = next((heading.line + 1 for heading in page.headings() if heading.level == 1), 0)
    page.add_paragraph(after_title, _STATISTICS.format(len(notes), percent_verified, today()))


def _replace_figures(line: str, total: int, percent: int) -> str:
    """Replace only the first figure of each kind, so that the line stays in the user's language."""
    unused: dict[str | None, object] = {"date": today(), "percent": percent, "total": total}
    return _FIGURE.sub(lambda figure: str(unused.pop(figure.lastgroup, figure[0])), line)


def add_open_question(page: Page, question: str) -> None:
    if f"- {question}" in page:
        return
    english, korean = _STATE_SECTIONS[2], _KOREAN_SECTIONS[2]
    is_korean = any(heading.text.startswith(_KOREAN_SECTIONS) for heading in page.headings())
    page.add_item((korean, english) if is_korean else (english, korean), f"- {question}")


def record_failure(page: Page, symptom: str, note_name: str) -> None:
    """Add a row to the ledger, or update the open row that has the same symptom.

    With a note, the row's stage is `distilled`. Without one, the row stays open at `fail`.
    """
    cell = page.as_stored(escaped(symptom, 200)) or "(not given)"
    open_cells = f"| {cell} | fail | |"
    cells = f"| {cell} | distilled | [[{note_name}]] |" if note_name else open_cells
    row = f"| {today()} {cells}"
    if row in page:
        return
    for number, line in enumerate(page.lines):
        if line.rstrip().endswith(open_cells):
            page.lines[number] = line.replace(open_cells, cells)
            return
    dividers = [number for number, line in enumerate(page.lines) if _LEDGER_DIVIDER.fullmatch(line)]
    if not dividers:
        page.add_paragraph(len(page.lines), *_LEDGER_HEADER, row)
        return
    table_end = dividers[-1]
    while table_end < len(page.lines) and page.lines[table_end].lstrip().startswith("|"):
        table_end += 1
    page.insert(table_end, row)

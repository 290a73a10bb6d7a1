"""This module shows one item of a review: a commit, a question or a failure."""

import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from rich.cells import cell_len, set_cell_size

from treadle.core.records import TaskReport
from treadle.core.review_records import ReviewItem
from treadle.core.text import count, join_names, one_line, printable, tail
from treadle.views import evidence, formatting
from treadle.views.diff import diff_rows
from treadle.views.screen import Line, Screen, Span

FEWEST_DIFF_ROWS = 8
MOST_TEXT_LINES = 12
MOST_CHARACTERS = 1500
MOST_FILES = 8
MOST_IN_WHOLE_LIST = 200
_LABEL_WIDTH = 11
_NARROW = 50
_ROWS_AROUND_DIFF = 6
_STYLES = {"commit": "green", "question": "yellow", "failure": "red"}


def overview(items: Iterable[ReviewItem]) -> str:
    """Return a phrase such as "2 commits, 1 question"."""
    counts = Counter(item.kind for item in items)
    return ", ".join(count(number, kind) for kind, number in counts.items())


def menu(keys: Mapping[str, str]) -> Line:
    """Return the line that offers these keys, each with its word."""
    spans: list[Span] = []
    for key, word in keys.items():
        # Two spaces in front keep a key and its word on one row.
        spans.append((f"{'  ' if spans else ''}[{key}] {word}", "bold cyan"))
    return Line(*spans, hang=0)


class ItemView:
    def __init__(self, screen: Screen, item: ReviewItem, patch: str, position: str) -> None:
        self._screen, self._item, self._position = screen, item, position
        self._diff = list(diff_rows(patch))

    def brief(self) -> str:
        """Return the item with its long texts cut, and as much of a commit's diff as fits."""
        text = self._screen.render(self._details(whole=False))
        if self._item.kind != "commit" or not self._diff:
            return f"{text}\n"
        columns, rows = shutil.get_terminal_size()
        room = max(FEWEST_DIFF_ROWS, rows - text.count("\n") - _ROWS_AROUND_DIFF)
        lines = [Line((self._cut(row, columns), style)) for row, style in self._diff[:room]]
        if len(self._diff) > room:
            more = count(len(self._diff) - room, "more line")
            lines.append(Line((f"… and {more}. Press d to see all.", "yellow"), hang=0))
        return f"{text}\n{self._screen.render(lines)}\n"

    def whole(self) -> str:
        """Return the item in full, with the diff of its commit or its shelf."""
        return self._screen.render([*self._details(whole=True), Line(), *map(Line, self._diff)])

    def _cut(self, row: str, columns: int) -> str:
        row, mark = self._screen.fit(row[: columns * 4]), self._screen.fit("…")
        return row if cell_len(row) <= columns else set_cell_size(row, columns - len(mark)) + mark

    def _details(self, *, whole: bool) -> Iterator[Line]:
        item, task = self._item, self._item.task
        yield Line()
        yield Line(("─" * min(self._screen.width or 40, 100), "dim"))
        yield Line(
            (item.kind.capitalize(), f"bold {_STYLES[item.kind]}"),
            (f"  {formatting.joined(self._position, one_line(item.source))}", "dim"),
            hang=0,
        )
        yield formatting.headline(task)
        for label, text, style in _fields(item, whole=whole):
            if text:
                yield from self._field(label, text, style, whole=whole)

    def _field(self, label: str, text: str, style: str, *, whole: bool) -> Iterator[Line]:
        """Yield a labelled text. Every row is indented, so none can pass for Treadle's own."""
        text = printable(text).strip().expandtabs(4)
        rows = text.splitlines()
        if not whole and (len(rows) > MOST_TEXT_LINES or len(text) > MOST_CHARACTERS):
            rows = [*text[:MOST_CHARACTERS].splitlines()[:MOST_TEXT_LINES], "… Press d to see all."]
        if 0 < self._screen.width < _NARROW:
            yield Line((f"  {label}", "dim"))
            yield from (Line("    ", (row, style), hang=4) for row in rows)
            return
        for number, row in enumerate(rows):
            start = f"  {'' if number else label}".ljust(_LABEL_WIDTH + 2)
            yield Line((start, "dim"), (row, style), hang=len(start))


def _fields(item: ReviewItem, *, whole: bool) -> Iterator[tuple[str, str | None, str]]:
    """Yield the label, text and style of each thing that may be known about the item."""
    task = item.task
    for feedback in task.feedback:
        yield "You asked" if feedback.kind == "redo" else "You said", feedback.text, ""
    if item.corrected_by:
        yield "Corrected", f"A later commit, {item.corrected_by[:7]}, corrects this one.", "yellow"
    if not _is_part_of(task.reason, task.summary, task.question):
        yield "Reason", task.reason, ""
    if not _is_part_of(task.summary, task.question):
        yield "Agent says", task.summary, ""
    yield "It checked", task.verification, ""
    if not _is_part_of(task.follow_up, task.question):
        yield "Follow-up", task.follow_up, ""
    yield "Its notes", task.notes, ""
    yield from _checks(item)
    output = (task.last_error or "").partition("\n")[2] if item.kind == "failure" else ""
    if not whole:
        output = tail(output, MOST_TEXT_LINES, MOST_CHARACTERS)
    shown = (task.reason or "", output, *task.gaps)
    limit = MOST_IN_WHOLE_LIST if whole else evidence.MOST_LISTED
    for row in evidence.of_task(task, shown=shown, limit=limit).rows:
        yield row.label, row.text, evidence.STYLES[row.tone]
    for gap in task.gaps:
        yield "Gap", gap, "yellow"
    if item.kind == "failure":
        yield "Output", output, "dim"
        yield "Log", task.log, "dim"
    if whole or _failed_grading(task):
        yield "Verdict", task.grading, "dim"
    if item.kind == "commit" or task.shelf:
        files = join_names(task.changed_files, len(task.changed_files) if whole else MOST_FILES)
        yield "Files" if item.kind == "commit" else "Shelved", files, ""
    yield "Question", task.question, "bold yellow"


def _is_part_of(text: str | None, *others: str | None) -> bool:
    """Tell whether another field says the same, as a blocked task's reason and summary do."""
    words = " ".join((text or "").split())
    return any(words in " ".join(other.split()) for other in others if other)


def _checks(item: ReviewItem) -> Iterator[tuple[str, str, str]]:
    task = item.task
    for gate in task.gates:
        result = f"exited {gate.exit_code}" if gate.exit_code else "passed"
        yield "Gate", f"{result}: {one_line(gate.command)}", "red" if gate.exit_code else "green"
    if task.verdict:
        score = f"{task.verdict.passed} of {task.verdict.total} criteria passed"
        yield "Verifier", score, "red" if _failed_grading(task) else "green"
    elif item.kind == "commit" and not task.gates:
        unknown = "They are unknown, because the commit's run is not in the journal."
        yield "Checks", "No gate or verifier checked this." if task.attempts else unknown, "yellow"


def _failed_grading(task: TaskReport) -> bool:
    return task.verdict is not None and task.verdict.passed < task.verdict.total

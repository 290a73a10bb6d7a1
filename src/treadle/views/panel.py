"""This module lays out the active tasks in the live view's panel, within the terminal's size."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text

from treadle.core.records import QueueStatus
from treadle.core.text import one_line
from treadle.views.formatting import QUEUE_MARKS, duration, joined, queue_heading
from treadle.views.screen import Screen, Span

FRAME_SECONDS = 0.1
WIDEST_NAME = 40


@dataclass
class Row:
    """This is what the panel shows of one active task."""

    name: str
    began: float
    step: str = ""
    attempt: int = 1
    attempts: int = 1
    agent: str = ""
    action: str = ""
    is_running: bool = False
    queue_status: QueueStatus | None = None


class Panel:
    """This makes the lines of one frame."""

    def __init__(self, screen: Screen, width: int, now: float) -> None:
        self._screen, self._width, self._now = screen, width, now
        symbols = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏" if screen.unicode else "|/-\\"
        self.spinner = (f"{symbols[int(now / FRAME_SECONDS) % len(symbols)]} ", "cyan")

    def tasks(
        self, working: Sequence[Row], queued: Sequence[Row], room: int, workers: int
    ) -> list[Text]:
        """Return at most `room` lines for the tasks that have a worker, and then for the queue."""
        queue_size = len(queued) + 1 if queued else 0
        # This allows for a full queue, so that the layout does not change as tasks come and go.
        if 2 * max(workers, len(working)) + max(workers + 1, queue_size) <= room or workers == 1:
            lines = [line for row in working for line in self._two_lines(row)]
        else:
            lines = self._at_most(max(room - queue_size, room // 2), working)
        if queued:
            lines.append(self.line(queue_heading(len(queued))))
            lines += self._at_most(room - len(lines), queued)
        return lines

    def _at_most(self, limit: int, rows: Sequence[Row]) -> list[Text]:
        if len(rows) <= max(limit, 1):
            return [self._one_line(row) for row in rows]
        shown = rows[: max(limit - 1, 0)]
        more = self.line([(f"  … and {len(rows) - len(shown)} more", "dim")])
        return [*map(self._one_line, shown), more]

    def _two_lines(self, row: Row) -> list[Text]:
        attempt = f"attempt {row.attempt}/{row.attempts}"
        facts = joined(attempt, one_line(row.agent, 30), duration(self._now - row.began))
        return [self.line([self._mark(row), (row.name, "bold")], facts), self.line(_doing(row))]

    def _one_line(self, row: Row) -> Text:
        name = self._text([self._mark(row), (row.name, "bold")])
        self._truncate(name, min(WIDEST_NAME, self._width // 3), pad=True)
        attempt = f"attempt {row.attempt}/{row.attempts}" if row.attempt > 1 else ""
        facts = joined("" if row.queue_status else attempt, duration(self._now - row.began))
        return self._with_end(name + self._text(_doing(row)), facts)

    def _mark(self, row: Row) -> Span:
        if row.is_running:
            return self.spinner
        mark, style = QUEUE_MARKS[row.queue_status or "waiting"]
        return f"{mark} ", style

    def line(self, left: list[Span], right: str = "") -> Text:
        """Return one line with `right` at its far end. What does not fit is cut from `left`."""
        return self._with_end(self._text(left), right)

    def _text(self, spans: list[Span]) -> Text:
        return Text.assemble(*((self._screen.fit(part), style) for part, style in spans))

    def _with_end(self, text: Text, right: str) -> Text:
        end = Text(self._screen.fit(f"  {right}" if right else ""), "dim")
        self._truncate(text, max(self._width - end.cell_len, self._width // 3), pad=bool(right))
        return Text.assemble(text, end, no_wrap=True, overflow="crop")

    def _truncate(self, text: Text, size: int, *, pad: bool) -> None:
        text.truncate(size, overflow="ellipsis" if self._screen.unicode else "crop", pad=pad)


def _doing(row: Row) -> list[Span]:
    style = "yellow" if row.queue_status == "failed" else "cyan"
    action = f"  {one_line(row.action)}" if row.action else ""
    return [(f"  {one_line(row.step)}", style), (action, "")]

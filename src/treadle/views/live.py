"""A run on a terminal: what has happened scrolls by, above what is happening now.

The run's thread only leaves notes. A painter thread draws them, and never sees the run's state.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import IO, cast

from rich.console import Console, Group
from rich.live import Live
from rich.segment import Segment, Segments
from rich.text import Text

from treadle.core import events
from treadle.core.machine import Wait
from treadle.core.results import Question
from treadle.core.state import State
from treadle.core.text import one_line
from treadle.views.line_view import LineView
from treadle.views.screen import Line, Screen, Span
from treadle.views.words import cost, duration, joined, local_time, short, step_activity

FRAME_SECONDS = 0.1
LONGEST_BAR = 40


@dataclass
class Row:
    """One task in flight."""

    name: str
    began: float
    step: str = ""
    attempt: str = ""
    agent: str = ""
    action: str = ""


class LiveView(LineView):
    def __init__(self, screen: Screen) -> None:
        super().__init__()
        self._screen = screen
        self._unsaid: deque[Line] = deque()
        self._rows: dict[str, Row] = {}
        self._launch = ""
        self._wait = Wait()
        self._cost = ""
        self._began = time.time()
        self.aside: Callable[[], AbstractContextManager[None]] = nullcontext
        """Takes the moving picture off the screen for a while."""

    def show(self, *lines: Line) -> None:
        self._unsaid.extend(lines)

    def event(self, state: State, event: events.AnyEvent) -> None:
        super().event(state, event)
        self._cost, self._began = cost(state), state.invocation.began - state.earlier_seconds
        self._wait, self._launch = Wait(), ""
        if isinstance(event, events.Started):
            active = state.active_tasks[event.task]
            row = self._rows.get(event.task) or Row(
                f"{short(event.task)} {one_line(active.task.title)}",
                state.updated_at - state.records[event.task].seconds,
            )
            row.step, row.action = step_activity(state.flow.steps[event.step]), ""
            row.attempt = _attempt(state, event.task)
            row.agent = str(active.agent or "")
            self._rows[event.task] = row
        elif isinstance(event, events.Finished):
            if event.task not in state.active_tasks:
                self._rows.pop(event.task, None)
            elif waiting := self._rows.get(event.task):
                queued = state.active_tasks[event.task].step == "rebase"
                waiting.step, waiting.action = "waiting to land" if queued else "waiting", ""
                waiting.attempt = _attempt(state, event.task)

    def activity(self, task_id: str, action: str) -> None:
        if row := self._rows.get(task_id):
            row.action = action
        else:
            self._launch = action

    def waiting(self, state: State, wait: Wait) -> None:
        super().waiting(state, wait)
        self._wait = wait

    def ask(self, question: Question, is_cancelled: Callable[[], bool]) -> str:
        with self.aside():
            return super().ask(question, is_cancelled)

    def take_new_lines(self) -> str:
        """The lines said since the last call."""
        lines = [self._unsaid.popleft() for _ in range(len(self._unsaid))]
        return self._screen.render(lines)

    def frame(self, width: int, now: float) -> Group:
        frames = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏" if self._screen.unicode else "|/-\\"
        spinner = (f"{frames[int(now / FRAME_SECONDS) % len(frames)]} ", "cyan")
        lines = [Text()]
        for row in list(self._rows.values()):
            facts = joined(row.attempt, one_line(row.agent, 30), duration(now - row.began))
            lines.append(self._spread(width, [spinner, (row.name, "bold")], facts))
            action = row.action and f"  {one_line(row.action)}"
            lines.append(self._spread(width, [(f"  {one_line(row.step)}", "cyan"), (action, "")]))
        if launch := self._launch:
            lines.append(self._spread(width, [spinner, (one_line(launch), "")]))
        if (wait := self._wait).until:
            when = f"  until {local_time(wait.until)}, in {duration(wait.until - now)}"
            lines.append(
                self._spread(width, [(when, "yellow"), (f"  {one_line(wait.reason)}", "")])
            )
        return Group(*lines, self._progress(width, now))

    def _progress(self, width: int, now: float) -> Text:
        good, bad = self.counts.completed, self.counts.given_up
        total = good + bad + len(self.counts.left)
        if not total:
            return Text()
        facts = joined(f"{good + bad}/{total} tasks", duration(now - self._began), self._cost)
        size = max(5, min(LONGEST_BAR, width - len(facts) - 6))
        filled = size * (good + bad) // total
        amber = min(filled, -(-size * bad // total))
        bar = [("━" * (filled - amber), "green"), ("━" * amber, "yellow")]
        return self._spread(width, [*bar, ("─" * (size - filled), "dim"), (f"  {facts}", "")])

    def _spread(self, width: int, left: list[Span], right: str = "") -> Text:
        """One row, with `right` at the far end. What does not fit is cut from `left`."""
        text = Text.assemble(*((self._screen.fit(part), style) for part, style in left))
        end = Text(self._screen.fit(right and f"  {right}"), "dim")
        room = max(width - end.cell_len, width // 3)
        text.truncate(
            room, overflow="ellipsis" if self._screen.unicode else "crop", pad=bool(right)
        )
        return Text.assemble(text, end, no_wrap=True, overflow="crop")


def _attempt(state: State, name: str) -> str:
    active = state.active_tasks[name]
    return f"attempt {active.attempt}/{state.attempts(active)}"


@contextmanager
def live_view(screen: Screen) -> Iterator[LiveView]:
    view, over, brush = LiveView(screen), threading.Event(), threading.Lock()
    console = Console(
        file=cast("IO[str]", screen),
        force_terminal=True,
        force_interactive=True,
        color_system="standard" if screen.colour else None,
    )
    live = Live(
        console=console,
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )

    def paint() -> None:
        with console:  # One write for the whole frame, so that it does not flicker.
            if news := view.take_new_lines():
                console.print(Segments([Segment(news)]), crop=False)
            # The last column stays empty: some terminals wrap as soon as it is written.
            live.update(view.frame(console.width - 1, time.time()), refresh=True)

    def keep_painting() -> None:
        while not over.wait(FRAME_SECONDS):
            with brush:
                paint()

    @contextmanager
    def aside() -> Iterator[None]:
        with brush:
            paint()
            live.stop()
            try:
                yield
            finally:
                live.start()

    view.aside = aside
    painter = threading.Thread(target=keep_painting, name="painter", daemon=True)
    with live:
        painter.start()
        try:
            yield view
        finally:
            over.set()
            painter.join()
            paint()

"""This module shows a run on a terminal. Finished lines scroll up, above a panel of active tasks.

The run's thread only stores what is to be shown. A second thread draws it ten times a second, and
never reads the run's state.
"""

import math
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
from treadle.core.shell_words import answer_command
from treadle.core.state import State
from treadle.core.text import one_line
from treadle.views.formatting import cost, duration, joined, local_time, short, step_activity
from treadle.views.line_view import LineView
from treadle.views.screen import Line, Screen, Span

FRAME_SECONDS = 0.1
LONGEST_BAR = 40
MOST_QUESTIONS = 3


@dataclass
class Row:
    """This is what the panel shows of one active task."""

    name: str
    began: float
    step: str = ""
    attempt: str = ""
    agent: str = ""
    action: str = ""


class LiveView(LineView):
    """This observer holds what is to be drawn. `live_view` runs the thread that draws it."""

    def __init__(self, screen: Screen) -> None:
        super().__init__()
        self._screen = screen
        self._new_lines: deque[Line] = deque()
        self._rows: dict[str, Row] = {}
        self._questions: dict[str, str] = {}
        """The tasks with these ids are blocked, and their questions stay in the panel."""
        self._preflight_action = ""
        self._wait = Wait()
        self._cost = ""
        self._began = time.time()
        self.hide_panel: Callable[[], AbstractContextManager[None]] = nullcontext
        """Within this context the panel is off the screen, so that a question can be asked."""

    def show(self, *lines: Line) -> None:
        self._new_lines.extend(lines)

    def event(self, state: State, event: events.AnyEvent) -> None:
        super().event(state, event)
        self._cost, self._began = cost(state), state.invocation.began - state.earlier_seconds
        self._wait, self._preflight_action = Wait(), ""
        if isinstance(event, events.Started):
            self._step_started(state, event)
        elif isinstance(event, events.Finished):
            self._step_finished(state, event.task)
        self._update_questions(state, event)

    def _update_questions(self, state: State, event: events.AnyEvent) -> None:
        names = set(self._questions)
        if isinstance(event, events.Finished):
            names.add(event.task)
        elif isinstance(event, events.Listed):
            names.update(event.known)
        records = (state.records[name] for name in sorted(names) if name in state.records)
        self._questions = {
            record.id: record.question or record.reason or ""
            for record in records
            if record.outcome == "blocked"
        }

    def _step_started(self, state: State, event: events.Started) -> None:
        active = state.active_tasks[event.task]
        row = self._rows.get(event.task) or Row(
            name=f"{short(event.task)} {one_line(active.task.title)}",
            began=state.updated_at - state.records[event.task].seconds,
        )
        row.step, row.action = step_activity(state.flow.steps[event.step]), ""
        row.attempt = _attempt(state, event.task)
        row.agent = str(active.agent or "")
        self._rows[event.task] = row

    def _step_finished(self, state: State, task_id: str) -> None:
        if task_id not in state.active_tasks:
            self._rows.pop(task_id, None)
        elif row := self._rows.get(task_id):
            is_queued = state.active_tasks[task_id].step == "rebase"
            row.step = "waiting to land" if is_queued else "waiting"
            row.action, row.attempt = "", _attempt(state, task_id)

    def activity(self, task_id: str, action: str) -> None:
        if row := self._rows.get(task_id):
            row.action = action
        else:
            self._preflight_action = action

    def waiting(self, state: State, wait: Wait) -> None:
        super().waiting(state, wait)
        self._wait = wait

    def ask(self, question: Question, is_cancelled: Callable[[], bool]) -> str:
        with self.hide_panel():
            return super().ask(question, is_cancelled)

    def take_new_lines(self) -> str:
        """Return the lines that were added since the last call, ready to be written."""
        lines = [self._new_lines.popleft() for _ in range(len(self._new_lines))]
        return self._screen.render(lines)

    def frame(self, width: int, now: float) -> Group:
        """Return the panel: the active tasks, the open questions, any wait, and the progress."""
        symbols = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏" if self._screen.unicode else "|/-\\"
        spinner = (f"{symbols[int(now / FRAME_SECONDS) % len(symbols)]} ", "cyan")
        lines = [Text()]
        for row in list(self._rows.values()):  # The run's thread may change the dict meanwhile.
            facts = joined(row.attempt, one_line(row.agent, 30), duration(now - row.began))
            lines.append(self._fit_row(width, [spinner, (row.name, "bold")], facts))
            action = f"  {one_line(row.action)}" if row.action else ""
            lines.append(self._fit_row(width, [(f"  {one_line(row.step)}", "cyan"), (action, "")]))
        questions = list(self._questions.items())
        for name, question in questions[:MOST_QUESTIONS]:
            asks = [(f"? {short(name)} ", "bold yellow"), (one_line(question), "yellow")]
            lines.append(self._fit_row(width, asks, answer_command(short(name))))
        if len(questions) > MOST_QUESTIONS:
            more = f"? and {len(questions) - MOST_QUESTIONS} more: treadle review"
            lines.append(self._fit_row(width, [(more, "yellow")]))
        if action := self._preflight_action:
            lines.append(self._fit_row(width, [spinner, (one_line(action), "")]))
        wait = self._wait
        if wait.until:
            when = f"  until {local_time(wait.until)}, in {duration(wait.until - now)}"
            reason = f"  {one_line(wait.reason)}"
            lines.append(self._fit_row(width, [(when, "yellow"), (reason, "")]))
        return Group(*lines, self._progress_bar(width, now))

    def _progress_bar(self, width: int, now: float) -> Text:
        given_up = self.counts.given_up
        settled = self.counts.completed + given_up
        total = settled + len(self.counts.left)
        if not total:
            return Text()
        facts = joined(f"{settled}/{total} tasks", duration(now - self._began), self._cost)
        size = max(5, min(LONGEST_BAR, width - len(facts) - 6))
        filled = size * settled // total
        yellow = min(filled, math.ceil(size * given_up / total))
        bar = [("━" * (filled - yellow), "green"), ("━" * yellow, "yellow")]
        return self._fit_row(width, [*bar, ("─" * (size - filled), "dim"), (f"  {facts}", "")])

    def _fit_row(self, width: int, left: list[Span], right: str = "") -> Text:
        """Return one row with `right` at its far end. What does not fit is cut from `left`."""
        text = Text.assemble(*((self._screen.fit(part), style) for part, style in left))
        end = Text(self._screen.fit(f"  {right}" if right else ""), "dim")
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
    """Yield a view, and keep drawing it on `screen` until the block ends."""
    view, finished, draw_lock = LiveView(screen), threading.Event(), threading.Lock()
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

    def draw() -> None:
        with console:  # The whole frame is written at once, so that it does not flicker.
            if new_lines := view.take_new_lines():
                console.print(Segments([Segment(new_lines)]), crop=False)
            # The last column stays empty: some terminals wrap as soon as it is written.
            live.update(view.frame(console.width - 1, time.time()), refresh=True)

    def keep_drawing() -> None:
        while not finished.wait(FRAME_SECONDS):
            with draw_lock:
                draw()

    @contextmanager
    def hide_panel() -> Iterator[None]:
        with draw_lock:
            draw()
            live.stop()
            try:
                yield
            finally:
                live.start()

    view.hide_panel = hide_panel
    thread = threading.Thread(target=keep_drawing, name="live-view", daemon=True)
    with live:
        thread.start()
        try:
            yield view
        finally:
            finished.set()
            thread.join()
            draw()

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
from treadle.core.waiting import describe_wait, queued_tasks
from treadle.views.formatting import cost, duration, joined, local_time, short, step_activity
from treadle.views.line_view import LineView
from treadle.views.panel import FRAME_SECONDS, Panel, Row
from treadle.views.screen import Line, Screen

LONGEST_BAR = 40
MOST_QUESTIONS = 3
FREE_LINES = 3
"""The panel leaves this many of the terminal's lines to those that scroll up."""


class LiveView(LineView):
    """This observer holds what is to be drawn. `live_view` runs the thread that draws it."""

    def __init__(self, screen: Screen) -> None:
        super().__init__()
        self._screen = screen
        self._new_lines: deque[Line] = deque()
        self._rows: dict[str, Row] = {}
        self._sections: tuple[list[Row], list[Row]] = ([], [])
        """These are the rows of the tasks that have a worker, and those of the landing queue."""
        self._workers = 1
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
        self._update_rows(state)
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

    def _update_rows(self, state: State) -> None:
        """Any event can change what the other tasks wait for, and how they stand in the queue."""
        self._rows = {
            name: self._rows.get(name) or _new_row(state, name) for name in state.active_tasks
        }
        queue = {task.id: task for task in queued_tasks(state)}
        for name, row in self._rows.items():
            active, queued = state.active_tasks[name], queue.get(name)
            row.attempt, row.attempts = active.attempt, state.attempts(active)
            row.agent, row.is_running = str(active.agent or ""), active.phase == "running"
            row.queue_status = queued.status if queued else None
            if queued:
                row.step = queued.description
            elif row.is_running:
                row.step = step_activity(state.step_of(active))
            else:
                row.step = describe_wait(state, active)
            if not row.is_running:
                row.action = ""
        working = [row for name, row in self._rows.items() if name not in queue]
        self._sections = working, [self._rows[name] for name in queue]
        self._workers = state.policy.workers

    def activity(self, task_id: str, action: str) -> None:
        if row := self._rows.get(task_id):
            row.action = action if row.is_running else ""  # Temporal may report it late.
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

    def frame(self, width: int, height: int, now: float) -> Group:
        """Return the panel: the active tasks, the open questions, any wait, and the progress."""
        panel = Panel(self._screen, width, now)
        below = [*self._remarks(panel, now), self._progress_bar(panel, width, now)]
        room = height - FREE_LINES - len(below) - 1
        return Group(Text(), *panel.tasks(*self._sections, room, self._workers), *below)

    def _remarks(self, panel: Panel, now: float) -> list[Text]:
        lines = []
        questions = list(self._questions.items())
        for name, question in questions[:MOST_QUESTIONS]:
            asks = [(f"? {short(name)} ", "bold yellow"), (one_line(question), "yellow")]
            lines.append(panel.line(asks, answer_command(short(name))))
        if len(questions) > MOST_QUESTIONS:
            more = f"? and {len(questions) - MOST_QUESTIONS} more: treadle review"
            lines.append(panel.line([(more, "yellow")]))
        if action := self._preflight_action:
            lines.append(panel.line([panel.spinner, (one_line(action), "")]))
        wait = self._wait
        if wait.until:
            when = f"  until {local_time(wait.until)}, in {duration(wait.until - now)}"
            reason = f"  {one_line(wait.reason)}"
            lines.append(panel.line([(when, "yellow"), (reason, "")]))
        return lines

    def _progress_bar(self, panel: Panel, width: int, now: float) -> Text:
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
        return panel.line([*bar, ("─" * (size - filled), "dim"), (f"  {facts}", "")])


def _new_row(state: State, name: str) -> Row:
    title = one_line(state.active_tasks[name].task.title)
    return Row(f"{short(name)} {title}", began=state.updated_at - state.records[name].seconds)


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
            live.update(view.frame(console.width - 1, console.height, time.time()), refresh=True)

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

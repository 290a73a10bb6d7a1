"""This module shows a run as plain lines, for a pipe or a log file."""

import time

from treadle.core.events import AnyEvent, Started
from treadle.core.state import State
from treadle.core.text import one_line
from treadle.views.formatting import short, step_activity
from treadle.views.line_view import LineView
from treadle.views.screen import Line, Screen

ACTIONS_PER_SECOND = 50
"""At most this many of a step's actions are printed in a second. The step's log has them all."""


class PlainView(LineView):
    def __init__(self, screen: Screen) -> None:
        super().__init__()
        self._screen = screen
        self._second = 0
        self._actions = 0

    def show(self, *lines: Line) -> None:
        self._screen.show(*lines)

    def event(self, state: State, event: AnyEvent) -> None:
        super().event(state, event)
        if isinstance(event, Started):
            self._actions = 0
            if event.agent:
                active = state.active_tasks[event.task]
                attempt = f"attempt {active.attempt} of {state.attempts(active)}"
                activity = step_activity(state.flow.steps[event.step])
                self.activity(event.task, f"{activity}: {event.agent}, {attempt}")

    def activity(self, task_id: str, action: str) -> None:
        second = int(time.monotonic())
        if second != self._second:
            self._second, self._actions = second, 0
        self._actions += 1
        if self._actions <= ACTIONS_PER_SECOND:
            prefix = f"[{short(task_id)}] " if task_id else ""
            self.show(Line("  ", prefix, one_line(action)))

"""A run as plain lines, for a pipe or a log file."""

import time

from treadle.core.events import AnyEvent, Started
from treadle.core.state import State
from treadle.core.text import one_line
from treadle.views.line_view import LineView
from treadle.views.screen import Line, Screen
from treadle.views.words import short, step_activity

ACTIONS_PER_SECOND = 50
"""For each step. Beyond this an agent is flooding, and its own log has the rest."""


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
        if (second := int(time.monotonic())) != self._second:
            self._second, self._actions = second, 0
        self._actions += 1
        if self._actions <= ACTIONS_PER_SECOND:
            self.show(Line("  ", task_id and f"[{short(task_id)}] ", one_line(action)))

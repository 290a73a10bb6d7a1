"""This module tells whoever does the work of an open `grade` cycle what to do next."""

from collections.abc import Iterator

from treadle.core.active_task import ActiveTask
from treadle.core.state import State
from treadle.core.text import count, one_line
from treadle.views.screen import Line


def next_lines(state: State, active: ActiveTask, notes: str) -> Iterator[Line]:
    """Yield the cycle's status and the next commands. `notes` are lessons of earlier work."""
    record = state.records[active.task.id]
    if record.attempts and record.last_error:
        attempts_left = state.attempts(active) - active.attempt + 1
        yield Line(("Not accepted: ", "bold red"), record.last_error)
        yield Line(f"The cycle is still open, with {count(attempts_left, 'attempt')} left.")
    else:
        yield Line(("Cycle open: ", "bold"), one_line(active.task.title))
        if notes:
            yield Line(f"\nNotes from earlier work here:\n\n{notes.strip()}\n")
    yield Line("Do the work without committing, then run: ", ("treadle grade submit", "cyan"))
    yield Line("To give up and keep the files: ", ("treadle grade abandon", "cyan"))

"""This module puts a task's question to the person at the terminal."""

import select
import sys
from collections.abc import Callable

from treadle.core.results import Question
from treadle.views.screen import Screen


def choose(question: Question, is_cancelled: Callable[[], bool]) -> str:
    """Return the choice that is typed by name, first letters or number, or nothing if none is."""
    if not (sys.stdin and sys.stdin.isatty()):
        return ""
    screen, choices = Screen(sys.stderr), question.choices
    screen.write(screen.fit(f"\n{question.text}\n"))
    while True:
        screen.write(screen.fit(f"Choose {', '.join(choices[:-1])} or {choices[-1]}: "))
        line = _read_line(is_cancelled)
        if not line:
            return ""
        matches = _matching_choices(choices, line.strip().lower())
        if len(matches) == 1:
            return matches[0]


def _read_line(is_cancelled: Callable[[], bool]) -> str:
    """Return the next line of input, or an empty text if the input ends or the run stops."""
    # A signal only sets a flag, so a plain read would not return on Ctrl-C.
    while not select.select([sys.stdin], [], [], 0.1)[0]:
        if is_cancelled():
            return ""
    return sys.stdin.readline()


def _matching_choices(choices: tuple[str, ...], reply: str) -> list[str]:
    exact = [name for number, name in enumerate(choices, 1) if reply in (name.lower(), str(number))]
    if exact or not reply:
        return exact
    return [name for name in choices if name.lower().startswith(reply)]

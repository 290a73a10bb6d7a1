"""A question in the middle of a run, for a person at the terminal."""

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
        # A signal only sets a flag, so a plain read would sit through Ctrl-C.
        while not select.select([sys.stdin], [], [], 0.1)[0]:
            if is_cancelled():
                return ""
        if not (line := sys.stdin.readline()):
            return ""
        reply = line.strip().lower()
        fitting = [name for n, name in enumerate(choices, 1) if reply in (name.lower(), str(n))]
        fitting = fitting or [name for name in choices if reply and name.lower().startswith(reply)]
        if len(fitting) == 1:
            return fitting[0]

"""This module reads single keys and free text from a terminal, and keeps the two apart.

A key has an effect at once, so only a deliberate press may count as one. What was typed before the
prompt appeared, and whatever arrives in a burst as pasted text does, is thrown away.
`click.getchar` cannot tell these cases apart.
"""

import os
import select
import signal
import sys
import termios
import tty
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from treadle.core.text import printable
from treadle.views.screen import Line, Screen

QUIET_SECONDS = 0.06
"""Input that follows other input within this time belongs to the same paste, or to a held key."""
LONGEST_GAP_IN_PASTE = 2.0
_BRACKET_PASTES, _PLAIN_PASTES = "\x1b[?2004h", "\x1b[?2004l"
_PASTE_START, _PASTE_END = b"\x1b[200~", b"\x1b[201~"
_END_OF_INPUT = b"\x04"
_READLINE_SETTINGS = (
    "enable-bracketed-paste on",
    # Without these, readline takes the bytes of an accented letter for commands in the C locale.
    "input-meta on",
    "output-meta on",
    "convert-meta off",
)


class Keyboard:
    """Both ways of reading raise EOFError on Ctrl-D, and when the terminal has closed."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._fd = sys.stdin.fileno()
        if reconfigure := getattr(sys.stdin, "reconfigure", None):
            reconfigure(errors="replace")
        with suppress(ImportError):  # Some builds of Python lack line editing.
            import readline

            for setting in _READLINE_SETTINGS:
                readline.parse_and_bind(f"set {setting}")

    def key(self, prompt: Line, keys: Collection[str]) -> str:
        """Show the prompt, and return the first of `keys` that is then pressed on its own."""
        with self._unbuffered():
            self._read_burst()
            self._screen.show(prompt)
            while True:
                self._has_input(None)
                burst = self._read_burst()
                if burst == _END_OF_INPUT:
                    raise EOFError
                if (key := burst.decode(errors="replace").lower()) in keys:
                    return key

    def text(self) -> str:
        """Return what is typed up to Enter. The line breaks in pasted text do not end it."""
        lines = [input("> ")]
        while self._paste_goes_on():
            lines.append(input("> "))
        return printable("\n".join(lines)).strip()

    def _paste_goes_on(self) -> bool:
        with self._unbuffered():
            return self._has_input(QUIET_SECONDS)

    def _has_input(self, seconds: float | None) -> bool:
        return bool(select.select([self._fd], [], [], seconds)[0])

    def _read_burst(self) -> bytes:
        """Return the input up to the next pause, or up to the end of a paste that is marked."""
        burst = b""
        while True:
            in_paste = burst.rfind(_PASTE_START) > burst.rfind(_PASTE_END)
            if not self._has_input(LONGEST_GAP_IN_PASTE if in_paste else QUIET_SECONDS):
                return burst
            chunk = os.read(self._fd, 1 << 16)
            if not chunk:
                raise EOFError
            burst += chunk

    @contextmanager
    def _unbuffered(self) -> Iterator[None]:
        """Have the terminal pass on each key at once, without echo, and mark what is pasted."""
        saved = termios.tcgetattr(self._fd)

        def enter(*_: object) -> None:
            tty.setcbreak(self._fd, termios.TCSANOW)
            self._send(_BRACKET_PASTES)

        # After Ctrl-Z and `fg`, the terminal has the shell's settings.
        on_continue = signal.signal(signal.SIGCONT, enter)
        try:
            enter()
            yield
        finally:
            signal.signal(signal.SIGCONT, on_continue)
            self._send(_PLAIN_PASTES)
            with suppress(termios.error):  # The terminal may have closed.
                termios.tcsetattr(self._fd, termios.TCSANOW, saved)

    def _send(self, sequence: str) -> None:
        if self._screen.terminal:
            self._screen.write(sequence)


@contextmanager
def keyboard(screen: Screen) -> Iterator[Keyboard]:
    """Yield the keyboard. Within the block, SIGTERM restores the terminal as Ctrl-C does."""
    on_terminate = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield Keyboard(screen)
    finally:
        signal.signal(signal.SIGTERM, on_terminate)

"""This runs a command on a pseudo-terminal, for tests that act between two keys."""

import os
import pty
import re
import select
import signal
import subprocess
import termios
import threading
import time

from tests.support.project import wait_for


class Terminal:
    def __init__(self, project, *command, env=None, size=(24, 100), cwd=""):
        self._ours, self._theirs = pty.openpty()
        termios.tcsetwinsize(self._theirs, size)
        self._settings = termios.tcgetattr(self._theirs)
        self.raw, self._heard = b"", 0
        self.process = subprocess.Popen(
            command,
            cwd=project.root / cwd,
            env=project.env | {"TERM": "xterm", "PAGER": "cat"} | (env or {}),
            preexec_fn=self._become_foreground_job,
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _become_foreground_job(self):
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A test run in the background ignores it.
        os.login_tty(os.dup(self._theirs))

    def _read(self):
        while True:
            has_ended = self.process.poll() is not None
            if select.select([self._ours], [], [], 0.02)[0]:
                self.raw += os.read(self._ours, 1 << 16)
            elif has_ended:
                return

    @property
    def text(self):
        """Return the output without its escape sequences and carriage returns."""
        return re.sub(r"\x1b\[[0-?]*[a-zA-Z]|\r", "", self.raw.decode(errors="replace"))

    def wait_for(self, words):
        """Wait until `words` appear, after whatever was last waited for."""
        wait_for(lambda: words in self.text[self._heard :] or not self._reader.is_alive())
        assert words in self.text[self._heard :], self.text
        self._heard = self.text.index(words, self._heard) + len(words)

    def type(self, keys, pause=0):
        os.write(self._ours, keys.encode())
        time.sleep(pause)

    def press(self, keys, after="[q] quit"):
        self.wait_for(after)
        self.type(keys)

    def finish(self):
        code = self.process.wait(60)
        self._reader.join()
        return code

    def is_restored(self):
        marks_pastes = self.raw.rfind(b"\x1b[?2004h") > self.raw.rfind(b"\x1b[?2004l")
        return termios.tcgetattr(self._theirs) == self._settings and not marks_pastes

    def __del__(self):
        os.close(self._ours)
        os.close(self._theirs)

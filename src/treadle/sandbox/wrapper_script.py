"""This module writes the script that starts a process inside a --sandbox-command.

The script keeps a record of how far the process got, by which a failure of the command can be told
from one of the process.
"""

import shlex
from collections.abc import Sequence
from pathlib import Path

from treadle.system.process_exit import Exit

OUTLIVE_SIGTERM = "trap : TERM"
"""A shell with this line waits for its child. Its own end might kill the child at once."""


class Script:
    def __init__(self, argv: Sequence[str], scratch: Path) -> None:
        self._record = scratch / "exit-code"
        """This file is missing until the process starts, and empty until it has an exit code."""
        write = f"2>/dev/null >{shlex.quote(str(self._record))}"
        steps = (
            *(OUTLIVE_SIGTERM, f"true {write}", f'(exec {shlex.join(argv)} "$@")'),
            *("set -- $?", f'printf "$1" {write}', 'exit "$1"'),
        )
        # srt takes options such as -c and --settings from anywhere in its arguments. So no word
        # starts with a dash: dash, bash and BusyBox all read +c as -c.
        self.argv = ["/bin/sh", "+c", "; ".join(steps), "sh"]

    def has_record(self) -> bool:
        """This is false too if the command does not let the script write its record."""
        return self._record.is_file()

    def fault(self, ended: Exit) -> str:
        """Return what the record shows the command to have done wrong, or "" if nothing."""
        code = self._record.read_text(errors="replace")
        if ended.end_reason:
            return ""
        if not code.isdecimal():
            return "ended before the process did"
        if bool(int(code)) != bool(ended.code):
            return f"exited with code {ended.code}, though the process exited with code {code}"
        return ""

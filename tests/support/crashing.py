"""This script is `treadle`, but is killed at the nth of its journal writes and git calls.

CRASH_AT is n, or 0 to only count them; the count goes to the file named by CRASH_COUNT. With
CRASH_WATCHDOG, the watchdog dies too, as in a power cut. There is a point before and after each
journal write, and one as each git process has been started and another as it has ended.
"""

import os
import signal
import subprocess
from pathlib import Path

from treadle.cli import main
from treadle.store.journal import Journal

passed = []
watchdogs = []


def point(kind):
    passed.append(kind)
    if len(passed) == int(os.environ["CRASH_AT"]):
        for watchdog in watchdogs if os.environ.get("CRASH_WATCHDOG") else ():
            watchdog.kill()
        os.kill(os.getpid(), signal.SIGKILL)


class Popen(subprocess.Popen):
    def __init__(self, args, **options):
        super().__init__(args, **options)
        if "treadle.engines.local.watchdog" in args:
            watchdogs.append(self)
        elif args[0].endswith("git"):
            is_in_second_folder = f"treadle-{os.getuid()}" in Path(options.get("cwd") or "").parts
            point("git-elsewhere" if is_in_second_folder else "git")

    def __exit__(self, *details):
        super().__exit__(*details)
        if self.args[0].endswith("git"):
            point("after-git")


def record(self, *args, write=Journal.record):
    point("journal")
    write(self, *args)
    point("after-journal")


if __name__ == "__main__":
    subprocess.Popen, Journal.record = Popen, record
    try:
        main()
    finally:
        Path(os.environ["CRASH_COUNT"]).write_text("\n".join(passed))

"""This script is `treadle`, but is killed at the nth of its journal writes and git calls.

CRASH_AT is n, or 0 to only count them; the count goes to the file named by CRASH_COUNT. With
CRASH_WATCHDOG, the watchdog dies too, as in a power cut. There is a point before and after each
journal write, and one as each git process has been started and another as it has ended. With
CRASH_AFTER, the count begins once the file of that name exists.
"""

import os
import signal
import subprocess
from pathlib import Path

from treadle.cli import main
from treadle.store.journal import Journal

# These commands only read, or add objects that nothing refers to yet.
LEAVE_THE_TREE = {"cat-file", "diff-index", "diff-tree", "for-each-ref", "hash-object", "log"}
LEAVE_THE_TREE |= {"ls-files", "merge-file", "rev-parse", "status", "var", "write-tree"}
WRITE_AN_INDEX = {"add", "read-tree", "update-index"}
passed = []
watchdogs = []


def point(kind):
    if not os.path.exists(os.environ.get("CRASH_AFTER", "/")):
        return
    passed.append(kind)
    if len(passed) == int(os.environ["CRASH_AT"]):
        for watchdog in watchdogs if os.environ.get("CRASH_WATCHDOG") else ():
            watchdog.kill()
        os.kill(os.getpid(), signal.SIGKILL)


def kind_of_call(args, options):
    """Return "git-aside" for a call that only reads, snapshots or fills a second folder."""
    index = Path((options.get("env") or {}).get("GIT_INDEX_FILE", "")).name
    if index in ("commit-index", "edited-index"):  # These become a commit and the user's index.
        return "git"
    subcommand = next(arg for arg in args[1:] if arg[0] != "-" and "=" not in arg)
    is_in_second_folder = f"treadle-{os.getuid()}" in Path(options.get("cwd") or "").parts
    is_aside = subcommand in LEAVE_THE_TREE or (index and subcommand in WRITE_AN_INDEX)
    return "git-aside" if is_aside or is_in_second_folder else "git"


class Popen(subprocess.Popen):
    def __init__(self, args, **options):
        super().__init__(args, **options)
        if "treadle.engines.local.watchdog" in args:
            watchdogs.append(self)
        elif args[0].endswith("git"):
            point(kind_of_call(args, options))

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

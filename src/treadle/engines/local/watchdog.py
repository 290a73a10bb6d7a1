"""This program is the watchdog of a local run.

If Treadle is killed, it ends the run's processes and records the state of the tree, so that the
next run can tell the task's half-done work from the user's later edits. That is rare, so the
modules for it are imported only then, and the watchdog costs a healthy run almost nothing.
"""

import sys
import time
from pathlib import Path

from treadle.system.watchdog import wait_for_parent_exit


def main(run_id: str, pid_file: str, root: str) -> None:
    """`root` is the working tree, and is empty for a run that does not use git."""
    if wait_for_parent_exit():
        from treadle.system.process_tree import ProcessTree

        ProcessTree.orphaned(run_id, Path(pid_file)).end()
        if root:
            _record_tree(run_id, Path(root), time.time_ns())


def _record_tree(run_id: str, root: Path, at_ns: int) -> None:
    from treadle.workspaces.git.repository import Repository
    from treadle.workspaces.in_place.checkout import Checkout
    from treadle.workspaces.in_place.recovery import record_interruption
    from treadle.workspaces.worktrees.fast_forward import complete_advance

    repo = Repository.find(root)
    record_interruption(repo, run_id, at_ns)
    complete_advance(Checkout(repo))


if __name__ == "__main__":
    main(*sys.argv[1:])

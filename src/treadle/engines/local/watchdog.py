"""The warden's program: if Treadle is killed, end its children and note how it left the tree."""

import sys
import time
from pathlib import Path

from treadle.system.watchdog import wait_for_parent_exit


def main(run_id: str, pid_file: str, root: str) -> None:
    if wait_for_parent_exit():  # Rare, so nothing is imported before.
        from treadle.system.process_tree import ProcessTree

        ProcessTree.orphaned(run_id, Path(pid_file)).end()
        if root:
            _note(run_id, Path(root), time.time_ns())


def _note(run_id: str, root: Path, at_ns: int) -> None:
    from treadle.workspaces.git.repository import Repository
    from treadle.workspaces.in_place.checkout import Checkout
    from treadle.workspaces.in_place.recovery import record_interruption
    from treadle.workspaces.worktrees.fast_forward import complete_advance

    repo = Repository.find(root)
    record_interruption(repo, run_id, at_ns)
    complete_advance(Checkout(repo))


if __name__ == "__main__":
    main(*sys.argv[1:])

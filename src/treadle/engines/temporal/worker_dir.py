"""Each Temporal worker has a directory for its clones, its worktrees and the pids of its children.

Run as a program, this module is the worker's watchdog, which clears the directory if the worker is
killed. The next worker to claim the directory clears it too, in case the watchdog also died.
"""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from treadle.core.errors import TreadleError
from treadle.core.model import digest
from treadle.system import watchdog
from treadle.system.lock import lowest_free
from treadle.system.process_tree import ProcessTree
from treadle.workspaces.git.repository import Repository
from treadle.workspaces.worktrees.pool import abandoned_slots, remove_worktrees


class WorkerDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.pid_file = path / "processes"
        self.process_tag = f"worker-{digest(str(path))}"

    def worktrees(self, repo: Repository, name: str) -> Path:
        """Return a folder for worktrees of `repo`. A symlink beside it tells `clear` the repo."""
        folder = self.path / "worktrees"
        folder.mkdir(exist_ok=True)
        symlink = folder / f"{name}.repo"
        symlink.unlink(missing_ok=True)
        symlink.symlink_to(repo.root)
        return folder / name

    def clear(self) -> None:
        """End the processes and remove the worktrees that a dead worker has left."""
        ProcessTree.orphaned(self.process_tag, self.pid_file).end()
        self.pid_file.unlink(missing_ok=True)
        for symlink in self.path.glob("worktrees/*.repo"):
            with suppress(TreadleError, OSError):
                repo, folder = Repository.find(symlink.resolve()), symlink.with_suffix("")
                with closing(repo.git):
                    remove_worktrees(repo, folder, abandoned_slots(folder))
                symlink.unlink()


@contextmanager
def claim(home: Path) -> Iterator[WorkerDirectory]:
    """Lock the first directory that no live worker has, so that earlier clones are reused."""
    _, lock = lowest_free(lambda number: home / "workers" / str(number) / "lock")
    path = lock.path.parent
    worker_dir = WorkerDirectory(path)
    watchdog_lock = path / "warden-lock"  # Earlier releases use this name.
    try:
        with watchdog.run_watchdog(__name__, (str(path),), watchdog_lock):
            worker_dir.clear()
            yield worker_dir
    finally:
        lock.release()


if __name__ == "__main__" and watchdog.wait_for_parent_exit():
    WorkerDirectory(Path(sys.argv[1])).clear()

"""A worker's own folder, and clearing up after one that was killed. Also the worker's warden."""

import itertools
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from treadle.core.errors import TreadleError
from treadle.core.model import digest
from treadle.system import watchdog
from treadle.system.lock import Lock
from treadle.system.process_tree import ProcessTree
from treadle.workspaces.git.repository import Repository
from treadle.workspaces.worktrees.pool import abandoned_slots, remove_worktrees


class WorkerDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.pid_file = path / "processes"
        self.process_tag = f"worker-{digest(str(path))}"

    def worktrees(self, repo: Repository, name: str) -> Path:
        """A folder for worktrees of `repo`."""
        (folder := self.path / "worktrees").mkdir(exist_ok=True)
        (folder / f"{name}.repo").unlink(missing_ok=True)
        (folder / f"{name}.repo").symlink_to(repo.root)
        return folder / name

    def clear(self) -> None:
        ProcessTree.orphaned(self.process_tag, self.pid_file).end()
        self.pid_file.unlink(missing_ok=True)
        for link in self.path.glob("worktrees/*.repo"):
            with suppress(TreadleError, OSError):
                with closing((repo := Repository.find(link.resolve())).git):
                    remove_worktrees(
                        repo, link.with_suffix(""), abandoned_slots(link.with_suffix(""))
                    )
                link.unlink()


@contextmanager
def claim(home: Path) -> Iterator[WorkerDirectory]:
    """The first that no live worker has, so that its clones serve the next."""
    for number in itertools.count(1):
        (path := home / "workers" / str(number)).mkdir(parents=True, exist_ok=True, mode=0o700)
        if (lock := Lock(path / "lock")).acquire():
            break
    worker_dir = WorkerDirectory(path)
    try:
        with watchdog.run_watchdog(__name__, (str(path),), path / "warden-lock"):
            worker_dir.clear()
            yield worker_dir
    finally:
        lock.release()


if __name__ == "__main__" and watchdog.wait_for_parent_exit():
    WorkerDirectory(Path(sys.argv[1])).clear()

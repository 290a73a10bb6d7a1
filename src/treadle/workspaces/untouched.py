"""Working in a folder that Treadle neither watches nor changes. It need not be in git."""

from collections.abc import Sequence
from pathlib import Path

from treadle.core.errors import TreadleError
from treadle.core.events import Baseline
from treadle.ports import BranchPush, Capture, CommitResult, PathFilter
from treadle.system.process import ProcessSpec


class Untouched:
    """It never sees a change, so there is never one to shelve, undo or commit."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def record_baseline(self) -> Baseline:
        if not self.root.is_dir():
            raise TreadleError(f"the folder {self.root} is gone", "Bring it back, and start again.")
        return Baseline("", "", "")

    def capture(self, base: Baseline, label: str, aside: PathFilter) -> Capture:
        return Capture("")

    def changes(self, old: str, new: str) -> list[str]:
        return []

    def read(self, tree: str, path: str) -> bytes | None:
        return None

    def patch(self, old: str, new: str) -> str:
        return ""

    def publish(self, offer: BranchPush, spec: ProcessSpec) -> tuple[str, str]:
        raise TreadleError("there is no commit to offer")

    def uncommitted_user_paths(self, base: Baseline) -> Sequence[str]:
        return ()

    def put_back(self, base: Baseline, old: str, new: str, paths: Sequence[str], label: str) -> str:
        return ""

    def shelve(self, base: Baseline, tree: str, label: str) -> str:
        return ""

    def apply_change(self, base: Baseline, old: str, new: str) -> bool:
        return False

    def commit(
        self, base: Baseline, tree: str, message: str, spec: ProcessSpec, *, last_try: bool
    ) -> CommitResult:
        return CommitResult("committed")

    def leave_uncommitted(self, base: Baseline, tree: str) -> Sequence[str]:
        return ()

    def ignored_new_files(self, base: Baseline) -> Sequence[str]:
        return ()

    def take_notes(self) -> Sequence[str]:
        return ()

    def save_unversioned(self, base: Baseline) -> None:
        pass

    def undo_moves(self, base: Baseline) -> None:
        pass

    def clear_leftovers(self, base: Baseline) -> None:
        pass

    def follow_head(self, base: Baseline, *, restamp: bool) -> Baseline:
        return base

    def has_snapshot(self, tree: str) -> bool:
        return True

    def head_has_moved(self, base: Baseline) -> bool:
        return False

    def snapshot_before_wait(self, base: Baseline) -> None:
        pass

    def changed_during_wait(self, base: Baseline) -> bool:
        return False

    def find_commit(self, base: Baseline, trailers: str) -> str:
        return ""

    def edited_since_interruption(self, base: Baseline) -> Sequence[str]:
        return ()

    def recover(self, base: Baseline, label: str, aside: PathFilter) -> Sequence[str]:
        return ()

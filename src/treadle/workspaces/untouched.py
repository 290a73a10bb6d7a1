"""Working in a folder that Treadle neither watches nor changes. It need not be in git."""

from collections.abc import Sequence
from pathlib import Path

from treadle.core.errors import TreadleError
from treadle.core.events import Baseline
from treadle.ports import Aside, Capture, Landing, Offer
from treadle.system.process import Scope


class Untouched:
    """It never sees a change, so there is never one to shelve, undo or commit."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def begin(self) -> Baseline:
        if not self.root.is_dir():
            raise TreadleError(f"the folder {self.root} is gone", "Bring it back, and start again.")
        return Baseline("", "", "")

    def capture(self, base: Baseline, label: str, aside: Aside) -> Capture:
        return Capture("")

    def changes(self, old: str, new: str) -> list[str]:
        return []

    def read(self, tree: str, path: str) -> bytes | None:
        return None

    def patch(self, old: str, new: str) -> str:
        return ""

    def publish(self, offer: Offer, scope: Scope) -> tuple[str, str]:
        raise TreadleError("there is no commit to offer")

    def users_paths(self, base: Baseline) -> Sequence[str]:
        return ()

    def put_back(self, base: Baseline, old: str, new: str, paths: Sequence[str], label: str) -> str:
        return ""

    def shelve(self, base: Baseline, tree: str, label: str) -> str:
        return ""

    def carry(self, base: Baseline, old: str, new: str) -> bool:
        return False

    def commit(
        self, base: Baseline, tree: str, message: str, scope: Scope, *, last_try: bool
    ) -> Landing:
        return Landing("committed")

    def accept(self, base: Baseline, tree: str) -> Sequence[str]:
        return ()

    def unseen(self, base: Baseline) -> Sequence[str]:
        return ()

    def take_notes(self) -> Sequence[str]:
        return ()

    def save_unversioned(self, base: Baseline) -> None:
        pass

    def undo_moves(self, base: Baseline) -> None:
        pass

    def clear_leftovers(self, base: Baseline) -> None:
        pass

    def catch_up(self, base: Baseline, *, reseal: bool) -> Baseline:
        return base

    def has(self, tree: str) -> bool:
        return True

    def has_moved(self, base: Baseline) -> bool:
        return False

    def rest(self, base: Baseline) -> None:
        pass

    def disturbed(self, base: Baseline) -> bool:
        return False

    def landed(self, base: Baseline, trailers: str) -> str:
        return ""

    def edited_since_interruption(self, base: Baseline) -> Sequence[str]:
        return ()

    def recover(self, base: Baseline, label: str, aside: Aside) -> Sequence[str]:
        return ()

"""This module names the files in Treadle's state folder: the journal, and each run's files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from treadle.core.errors import TreadleError
from treadle.system.lock import Lock

PID_FILE = "processes"
ACTIVITY_FILE = "activity.json"

_HELD_RUN_LOCKS: set[Path] = set()
"""This process holds the run locks at these paths."""
_NETWORK_FILE_SYSTEMS = {
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "webdav", "davfs", "afs", "9p", "vboxsf"),
    *("ceph", "ceph-fuse", "glusterfs", "lustre", "gpfs", "beegfs", "gfs2", "ocfs2", "juicefs"),
    *("sshfs", "rclone", "s3fs", "gcsfuse", "gvfsd-fuse"),
}


def network_file_system(path: Path) -> str:
    """Return the type of the network file system that `path` is on, or nothing if it is local."""
    from treadle.system.mounts import file_system  # It loads psutil, which `status` is spared.

    kind = file_system(path)
    return kind if kind.removeprefix("fuse.") in _NETWORK_FILE_SYSTEMS else ""


def network_warning(home: Path) -> str:
    """Return a warning if the journal is not safe in this folder, or else nothing."""
    kind = network_file_system(home)
    if not kind:
        return ""
    return (
        f"The state folder {home} is on a network file system ({kind}), where "
        "SQLite's write-ahead log can damage the journal. Set TREADLE_HOME to a local folder."
    )


class Home:
    """This is the state folder, which is $TREADLE_HOME or else the platform's usual one."""

    def __init__(self) -> None:
        if configured := os.environ.get("TREADLE_HOME"):
            self.path = Path(os.path.expanduser(configured)).resolve()
        else:
            import platformdirs  # It is slow to load, and is needed only here.

            self.path = platformdirs.user_state_path("treadle")
        self.journal = self.path / "journal.sqlite"

    def run_folder(self, run_id: str) -> Path:
        return self.path / "runs" / run_id

    def make_run_folder(self, run_id: str) -> Path:
        folder = self.run_folder(run_id)
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        return folder

    def pid_file(self, run_id: str) -> Path:
        return self.run_folder(run_id) / PID_FILE

    def progress_log(self, run_id: str) -> Path:
        return self.run_folder(run_id) / "progress.log"

    def activity(self, run_id: str) -> Path:
        """Return the file that holds the latest action of each active task."""
        return self.run_folder(run_id) / ACTIVITY_FILE

    def workflow_ref(self, run_id: str) -> Path:
        """Return the file that identifies the run's workflow. Only a run on Temporal has one."""
        return self.run_folder(run_id) / "temporal.json"

    def stop_request(self, run_id: str) -> Path:
        """This file exists from a person's request to stop the run until a job's next start."""
        return self.run_folder(run_id) / "pause-requested"

    def run_lock(self, run_id: str) -> Lock:
        """Return the lock that the run's process holds while it lives, and that records its pid."""
        # The file keeps its name, so that a process of an earlier release is still seen as alive.
        return Lock(self.run_folder(run_id) / "pulse")

    @contextmanager
    def hold_run_lock(self, run_id: str) -> Iterator[None]:
        """Hold the run's lock during the block, unless this process holds it already."""
        self.make_run_folder(run_id)
        run_lock = self.run_lock(run_id)
        if run_lock.path in _HELD_RUN_LOCKS:
            yield
            return
        if not run_lock.acquire(timeout=5):
            raise TreadleError(f"run {run_id} is already running", "See: treadle runs ls")
        try:
            run_lock.record_holder(str(os.getpid()))
            _HELD_RUN_LOCKS.add(run_lock.path)
            yield
        finally:
            _HELD_RUN_LOCKS.discard(run_lock.path)
            run_lock.record_holder("")
            run_lock.release()

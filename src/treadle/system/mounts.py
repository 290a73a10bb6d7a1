"""Which kind of file system a path is on."""

from pathlib import Path

import psutil


def file_system(path: Path) -> str:
    """Return its type, such as `ext4`, or nothing if that is unknown. `path` need not exist."""
    try:
        types = {Path(each.mountpoint): each.fstype for each in psutil.disk_partitions(all=True)}
    except (psutil.Error, OSError):
        return ""
    real = path.resolve()
    return next((types[folder] for folder in (real, *real.parents) if folder in types), "")

"""This module tells which kind of file system a path is on."""

from pathlib import Path

import psutil


def file_system(path: Path) -> str:
    """Return the type, such as `ext4`, or "" if it is unknown. `path` need not exist."""
    try:
        types = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    except (psutil.Error, OSError):
        return ""
    resolved = path.resolve()
    return next((types[folder] for folder in (resolved, *resolved.parents) if folder in types), "")

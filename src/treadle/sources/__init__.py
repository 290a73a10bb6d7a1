"""Where tasks come from: `open_source` opens a backlog and `discover` looks for some."""

import difflib
import os
from pathlib import Path

from treadle.core.errors import TreadleError
from treadle.ports import Source
from treadle.sources.files.disk import shown
from treadle.sources.files.file import FileSource

__all__ = ["discover", "open_source"]


def open_source(spec: str, root: Path, cwd: Path) -> Source:
    """The file, `FILE#Heading` or folder `spec`, absolute or relative to `cwd`. No task is read."""

    def full(name: str) -> Path:
        return Path(os.path.abspath(cwd / os.path.expanduser(name)))

    path = full(spec)
    if spec and os.path.isdir(path):
        from treadle.sources.files.folder import FolderSource

        return FolderSource(path, shown(path, root))
    if spec and os.path.exists(path):
        return FileSource(path, shown(path, root))
    for at in reversed([at for at, character in enumerate(spec) if character == "#"]):
        if os.path.isfile(file := full(spec[:at])):
            from treadle.sources.files import section

            return FileSource(file, shown(file, root), section.formats(spec[at + 1 :]), spec[at:])
    file_name, mark, heading = spec.partition("#")
    nearest = _nearest(full(file_name)) if file_name else None
    raise TreadleError(
        f"{spec or 'the source'}: no such file or folder",
        f"Did you mean {shown(nearest, cwd)}{mark}{heading}?"
        if nearest and not (mark and nearest.is_dir())
        else "Name a file that lists tasks, or a folder with one file for each.",
    )


def discover(root: Path) -> list[str]:
    """Readable backlogs with open tasks, relative to `root`, the likeliest first."""
    from treadle.sources.files import discovery

    return discovery.discover(root)


def _nearest(path: Path) -> Path | None:
    """The existing path that is spelt most like `path`."""
    if os.path.exists(path):
        return path
    folder = _nearest(path.parent)
    try:
        names = {name.lower(): name for name in sorted(os.listdir(folder))} if folder else {}
    except OSError:
        return None
    close = difflib.get_close_matches(path.name.lower(), names, n=1)
    return folder / names[close[0]] if folder and close else None

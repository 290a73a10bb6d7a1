"""Python installed with `pip install -e` imports the user's tree, wherever it is run from."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def import_folders(root: Path) -> list[Path]:
    """The folders of `root`, relative to it, from which a Python here would import."""
    listed = map(Path, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    found = (path.resolve() for path in (*listed, *_installed(root)) if path.is_absolute())
    return list(dict.fromkeys(p.relative_to(root) for p in found if p.is_relative_to(root)))


def _installed(root: Path) -> Iterator[Path]:
    programs = filter(None, map(shutil.which, ("python", "python3", "pytest")))
    prefixes = {root / ".venv", root / "venv", *(Path(p).parent.parent for p in programs)}
    for prefix in sorted(prefixes):
        for checkout in prefix.glob("lib/python*/site-packages"):
            with suppress(OSError):
                for file in checkout.glob("*.pth"):
                    yield from map(Path, file.read_text(errors="replace").splitlines())
                for file in checkout.glob(
                    "__editable__*finder.py"
                ):  # It names packages, not folders.
                    mapping = re.search(r"^MAPPING\b.*", file.read_text(errors="replace"), re.M)
                    packages = re.findall(r": '([^']+)'", mapping[0]) if mapping else ()
                    yield from (Path(package).parent for package in packages)

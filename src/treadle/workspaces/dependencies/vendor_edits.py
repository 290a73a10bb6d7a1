"""This module picks the changes in a vendor folder that no installer or manifest explains."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from treadle.workspaces.dependencies.index import FolderChanges
from treadle.workspaces.dependencies.manifests import Manifests

# Go, Composer, Cargo and Bundler write one of these files whenever they install a package.
_INSTALL_RECORD = re.compile(
    r"(?:^|/)(?:modules\.txt|installed\.json|\.cargo-checksum\.json|specifications/[^/]+)$"
)
_AUTOLOADER = re.compile(r"autoload\.php|(?:composer/)?autoload_\w+\.php")
"""Composer writes these again whenever the project's own classes change."""


def unexplained(folders: Sequence[FolderChanges], manifests: Manifests) -> Iterator[Path]:
    for changes in folders:
        if not (manifests.have_changed or any(map(_INSTALL_RECORD.search, changes.touched))):
            paths = changes.written | changes.deleted
            yield from (changes.folder / path for path in paths if not _AUTOLOADER.fullmatch(path))

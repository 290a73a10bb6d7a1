"""Telling what tools make from what people write, by its name."""

import os
import re
from pathlib import Path

from treadle.system.files import SCRATCH_SUFFIX

# Bringing back a stale one of these would do harm, and nobody misses it.
_DISPOSABLE = re.compile(
    rf"""(?:^|/)(?: __pycache__ | \.\w+_cache | \.hypothesis | \.loop/(?:state|journal) )(?:/|$)
      | (?:^|/)(?: \.DS_Store | \.coverage(?:\.[^/]*)? | coverage\.xml | \.eslintcache
                 | \.claude/scheduled_tasks\.lock | \.opencode/\.gitignore )$
      | (?: \.(?:py[co]|o|class|tmp|pid|sock|sw[op]|tsbuildinfo) | -(?:wal|shm|journal)
          | {re.escape(SCRATCH_SUFFIX)} )$""",
    re.VERBOSE,
)
_INSTALLED = re.compile(
    r"(?:^|/)(?:node_modules|\.?venv|\.[tn]ox|\.cache|\.gradle|\.terraform|\.husky/_|Pods"
    r"|[^/]+\.egg-info)(?:/|$)"
)
_INSTALLED_MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg")
_BUILT = re.compile(r"(?:^|/)(?:_?build|dist|target|out|coverage|htmlcov|\.next|\.nuxt|\.turbo)/")
_NOT_SOURCE = re.compile(r"(?:^|/)\.|\.(?:log|so)$")


def is_disposable(path: str) -> bool:
    """Return whether the path is a cache, or a file that lasts as long as a program runs."""
    return bool(_DISPOSABLE.search(path))


def is_installed(root: Path, path: str) -> bool:
    """Return whether the path belongs to installed packages. A folder's path ends in a slash."""
    if _INSTALLED.search(path):
        return True
    return path.endswith("/") and any(
        os.path.exists(root / path / marker) for marker in _INSTALLED_MARKERS
    )


def is_built(path: str) -> bool:
    """Return whether the path lies in a folder for a build's output."""
    return bool(_BUILT.search(path))


def looks_like_source(path: str) -> bool:
    """Return whether an ignored file may be one that the project needs."""
    return not (is_built(path) or _NOT_SOURCE.search(path))

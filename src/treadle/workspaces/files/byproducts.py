"""This module tells the files that tools make from those that people write, by their paths.

Treadle copies, restores and reports the ignored files that a task touches. Doing so for caches,
installed packages and build output would be slow, and would bury the files that matter to the user.

In every function here, a folder's path ends in a slash.
"""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from treadle.system.files import TEMPORARY_SUFFIX

# Nobody misses these files, and putting back a stale one would do harm. The pattern lists
# folders, then file names, then endings. A name that ends in -shm is SQLite's shared memory.
_DISPOSABLE = re.compile(
    rf"""(?:^|/)(?: __pycache__ | \.\w+_cache | \.hypothesis | \.loop/(?:state|journal) )(?:/|$)
      | (?:^|/)(?: \.DS_Store | \.coverage(?:\.[^/]*)? | coverage\.xml | \.eslintcache
                 | \.claude/scheduled_tasks\.lock | \.opencode/\.gitignore )$
      | (?: \.(?:py[co]|o|class|tmp|pid|sock|sw[op]|tsbuildinfo) | -shm
          | {re.escape(TEMPORARY_SUFFIX)} )$""",
    re.VERBOSE,
)
_INSTALLED = re.compile(
    r"(?:^|/)(?:node_modules|\.?venv|\.[tn]ox|\.cache|\.gradle|\.terraform|\.husky/_|Pods"
    r"|[^/]+\.egg-info)(?:/|$)"
)
# One of these files marks a cache or a virtual environment, whatever its folder is called.
_INSTALLED_MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg")
_ALWAYS_BUILT = re.compile(r"(?:^|/)(?:_build|htmlcov|\.next|\.nuxt|\.turbo)/")
# `(?<![^/])` requires the start of a name, so "a/build/" matches and "rebuild/" does not.
_BUILT_BESIDE_A_MANIFEST = re.compile(r"(?<![^/])(?:build|dist|target|out|coverage)/")
_MANIFESTS = (
    *("package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod", "pubspec.yaml"),
    *("pom.xml", "build.gradle", "build.gradle.kts", "CMakeLists.txt", "meson.build", "Makefile"),
)
_LIBRARY = re.compile(r"\.(?:a|so|dylib)$")
# This captures "lib/a" in "lib/a.js", "lib/a.d.ts" or "lib/a.css.map".
_TRANSPILED = re.compile(r"(.+?)\.(?:d\.[cm]?ts|[cm]?js|css)(?:\.map)?")
_TRANSPILED_FROM = ("ts", "tsx", "mts", "cts", "jsx", "scss", "sass", "less")
_COMPILED_FROM = (*_TRANSPILED_FROM, "c", "cc", "cpp", "h", "hpp", "pyx", "rs", "go", "zig")
# Running a project's tests or its agent leaves these behind. Folders come first, then files.
_LEFT_BY_TOOLS = re.compile(
    r"""(?:^|/)(?: \.[tn]ox | \.cache | \.[\w-]+[-_]cache | \.gradle | \.kotlin | \.turbo | \.vite
                 | \.next | \.nuxt | \.nyc_output | \.benchmarks | htmlcov | test-results
                 | playwright-report | \.idea | \.claude | \.loop )/
      | (?:^|/)(?: [^/]*junit[^/]*\.xml | lcov\.info | coverage\.(?:json|lcov|txt) | nohup\.out
                 | cover(?:age)?\.out | \.testmondata | \.phpunit\.result\.cache )$
      | \.(?: log(?:\.\d+)? | prof | profraw | gcda | gcno )$""",
    re.VERBOSE,
)
# In these folders, a file that is named like a log or a report may be a test's input.
_TEST_FOLDER = re.compile(
    r"(?:^|/)(?:__)?(?:tests?|specs?|test[-_]?data|fixtures?|snapshots|goldens?|cassettes)(?:__)?/"
)
_NEVER_A_FIXTURE = re.compile(r"(?:^|/)\.[^/]*$|(?:\.py[co]|\.tsbuildinfo|-shm)$")
# A folder of this name holds only a tool's output if one of these files is beside it.
_OUTPUT_BESIDE = {
    "target": ("Cargo.toml", "pom.xml", "build.sbt"),
    "build": ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"),
    "_build": ("mix.exs", "dune-project"),
    "coverage": ("package.json", "Gemfile", "pyproject.toml", "composer.json"),
}
# These mark a cache, or a build folder that is tied to the path of its sources.
_OUTPUT_MARKERS = ("CACHEDIR.TAG", "CMakeCache.txt", "meson-private")
_DATABASE_LOGS = ("-wal", "-journal")
_HIDDEN = re.compile(r"(?:^|/)\.")


def is_disposable(path: str) -> bool:
    """Return whether the path is a cache, or a file that lasts as long as a program runs."""
    return bool(_DISPOSABLE.search(path))


def is_left_by_tools(root: Path, path: str) -> bool:
    """Return whether the path is a cache, a log, a report, or output that a test run rebuilds."""
    if is_disposable(path) or _LEFT_BY_TOOLS.search(path):
        return not _may_be_fixture(path)
    if not path.endswith("/"):
        return False
    folder = root / path
    beside = (folder.with_name(name) for name in _OUTPUT_BESIDE.get(folder.name, ()))
    return any(map(os.path.exists, (*beside, *(folder / name for name in _OUTPUT_MARKERS))))


def _may_be_fixture(path: str) -> bool:
    """Return whether the path is a file among the tests, and is neither a cache nor inside one."""
    if path.endswith("/") or not _TEST_FOLDER.search(path) or _NEVER_A_FIXTURE.search(path):
        return False
    folder = f"{os.path.dirname(path)}/"
    return not (is_disposable(folder) or _LEFT_BY_TOOLS.search(folder))


def needs_compiling(path: str) -> bool:
    """Return whether a change to this file calls for new files of the kind `is_compiled` finds."""
    return path.rpartition(".")[2] in _COMPILED_FROM


def is_installed(root: Path, path: str) -> bool:
    """Return whether the path belongs to installed packages."""
    if _INSTALLED.search(path):
        return True
    return path.endswith("/") and any(
        os.path.exists(root / path / marker) for marker in _INSTALLED_MARKERS
    )


def is_built(root: Path, path: str) -> bool:
    """Return whether the path lies in a folder for a build's output.

    Such a folder is at the top of a project or a package. Elsewhere, `build` may hold source.
    """
    for match in _BUILT_BESIDE_A_MANIFEST.finditer(path):
        parent = path[: match.start()]
        if not parent or any(os.path.exists(root / parent / name) for name in _MANIFESTS):
            return True
    return bool(_ALWAYS_BUILT.search(path))


def is_compiled(root: Path, path: str) -> bool:
    """Return whether the file is a binary library, or has its source in the tree.

    The source of `lib/a.js`, for example, would be `lib/a.ts` or `src/a.ts`.
    """
    match = _TRANSPILED.fullmatch(path)
    if match is None:
        return bool(_LIBRARY.search(path))
    stems = [match[1]]
    parts = match[1].split("/")
    for position in range(len(parts) - 1):
        stems.append("/".join([*parts[:position], "src", *parts[position + 1 :]]))
    sources = (f"{stem}.{suffix}" for stem in stems for suffix in _TRANSPILED_FROM)
    return any(os.path.exists(root / source) for source in sources)


def database_of(path: str) -> str:
    """Return the SQLite database whose log this file is, or "" if it is not named like a log."""
    for suffix in _DATABASE_LOGS:
        if path.endswith(suffix):
            return path.removesuffix(suffix)
    return ""


def logs_of_database(path: str) -> list[str]:
    """Return the paths that the logs would have if the file were an SQLite database."""
    return [path + suffix for suffix in _DATABASE_LOGS]


def looks_like_source(root: Path, path: str) -> bool:
    """Return whether an ignored path may be one that the project needs."""
    if _HIDDEN.search(path) or is_disposable(path) or database_of(path):
        return False
    if path.endswith(".log") and not _may_be_fixture(path):
        return False
    return not (is_built(root, path) or is_compiled(root, path))


def files_worth_keeping(root: Path, paths: Iterable[str]) -> Iterator[str]:
    """Yield the files at and below `paths`, except caches and installed packages."""
    pending = list(paths)
    while pending:
        path = pending.pop()
        if is_disposable(path) or is_installed(root, path):
            continue
        if path.endswith("/") and os.access(root / path, os.R_OK):
            with os.scandir(root / path) as entries:
                for entry in entries:
                    slash = "/" if entry.is_dir(follow_symlinks=False) else ""
                    pending.append(path + entry.name + slash)
        elif (root / path).is_file() and not (root / path).is_symlink():
            yield path

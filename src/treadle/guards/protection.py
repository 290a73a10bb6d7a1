"""This module decides which paths are protected, and matches paths against globs."""

import re
from collections.abc import Sequence

from treadle.core.errors import TreadleError

# These are Treadle's settings, the rubrics and the git hooks. They match at any depth, because a
# run may start in a subfolder, and in either case, because macOS ignores case.
_ALWAYS_PROTECTED = re.compile(
    r"""(?:^|/)(?:
        (?: treadle\.toml | \.loop/config\.json | \.pre-commit-config\.ya?ml
          | (?:\.|\.config/)?lefthook(?:-local)?\.(?:ya?ml|toml|jsonc?)
          | \.huskyrc(?:\.\w+)? | \.?simple-git-hooks\.(?:json|[cm]?js) | \.overcommit\.yml )$
      | (?: \.loop/rubrics | \.husky | \.git-?hooks | \.lefthook(?:-local)? )(?:/|$)
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_SETTINGS = re.compile(
    r"(?:^|/)(?:treadle\.toml$|\.loop/(?:config\.json$|rubrics/))", re.IGNORECASE
)


def is_setting(path: str) -> bool:
    """Tell whether the path holds Treadle's own settings, or a rubric."""
    return bool(_SETTINGS.search(path))


def protected(paths: Sequence[str], globs: Sequence[str], allow: Sequence[str] = ()) -> list[str]:
    """Return the paths that are always protected or that match `globs`, unless `allow` has them."""
    matched = matching(paths, globs, "--protect") if paths and globs else set()
    found = [path for path in paths if path in matched or _ALWAYS_PROTECTED.search(path)]
    allowed = matching(found, allow, "allow") if found and allow else set()
    return [path for path in found if path not in allowed]


def matching(
    paths: Sequence[str], globs: Sequence[str], place: str = "a rubric's glob"
) -> set[str]:
    """Return the paths that match `globs`, which are read like the lines of a .gitignore.

    `place` says where the globs come from, for the error about a malformed one.
    """
    from pathspec import GitIgnoreSpec

    patterns = [pattern for glob in globs for pattern in _expand_braces(glob)]
    # To git, "./x" matches nothing, which would silently protect nothing. So it becomes "/x".
    lines = [re.sub(r"^(!?)\./", r"\1/", pattern) for pattern in patterns]
    try:
        spec = GitIgnoreSpec.from_lines(lines)
    except (ValueError, re.error) as error:
        raise TreadleError(
            f"{place}: {error}", "Write each pattern as a line of a .gitignore file."
        ) from error
    return {path for path in paths if spec.match_file(path)}


def _expand_braces(glob: str) -> list[str]:
    """Return the patterns that a glob stands for: `*.{js,ts}` gives `*.js` and `*.ts`."""
    braces = re.search(r"\{([^{}]*,[^{}]*)\}", glob)
    if not braces:
        return [glob]
    prefix, suffix = glob[: braces.start()], glob[braces.end() :]
    patterns = []
    for choice in braces[1].split(","):
        patterns += _expand_braces(prefix + choice + suffix)
    return patterns

"""This module decides which rubrics a change is graded against, and what those rubrics set."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from treadle import guards, prompts
from treadle.core.model import Task
from treadle.core.policy import DEFAULT_RUBRIC, Policy, Rubric

_GENERAL_CRITERION = "The change does all that the task asks, and does it correctly."
_WORD = re.compile(r"[^\s`'\"*,;:!?()<>\[\]{}]+")
_MOST_NAMED_PATHS = 50


def named_paths(policy: Policy, task: Task, root: Path) -> list[str]:
    """Return the paths from `root` that the task's text names, and so is likely to change.

    A word with a dot or a slash counts if there is such a file, or if a rubric would apply to it.
    """
    text = re.sub(r"\S+://\S+", "", "\n".join((task.title, task.body, *task.acceptance)))
    words = dict.fromkeys(word.rstrip(".") for word in _WORD.findall(text))
    paths = []
    for word in [word for word in words if "." in word or "/" in word][:_MOST_NAMED_PATHS]:
        path = os.path.normpath(os.path.join(policy.folder, word))
        if os.path.isabs(path) or path.startswith(".."):
            continue
        if os.path.isdir(root / path):
            path += "/*"  # This stands for any file in the folder.
        if os.path.isfile(root / path) or matching(policy, [path]):
            paths.append(path)
    return paths


def matching(policy: Policy, paths: Sequence[str]) -> list[str]:
    """Return the names of the rubrics that apply to a change of `paths`."""
    if policy.rubric:
        return [policy.rubric]
    names = (name for glob, name in policy.rubric_globs if guards.matching(paths, [glob]))
    return list(dict.fromkeys(names))


def named(policy: Policy, task: Task, names: Sequence[str]) -> list[Rubric]:
    """Return the rubrics with these names, or the default rubric if there are no names."""
    return [policy.rubrics.get(name) or _default(task) for name in names or [DEFAULT_RUBRIC]]


def _default(task: Task) -> Rubric:
    """Make a rubric of the task's own acceptance criteria."""
    criteria = task.acceptance or (_GENERAL_CRITERION,)
    listed = "\n".join(f"{number}. {text}" for number, text in enumerate(criteria, 1))
    return Rubric(DEFAULT_RUBRIC, prompts.render("rubric-default", criteria=listed), len(criteria))


def covers(policy: Policy, paths: Sequence[str]) -> bool:
    """Tell whether every path has a rubric."""
    globs = [glob for glob, _ in policy.rubric_globs]
    return bool(policy.rubric) or len(guards.matching(paths, globs)) == len(paths)


def gates(policy: Policy, task: Task, rubrics: Sequence[Rubric], *, covered: bool) -> list[str]:
    """Return the task's gates. `covered` says whether the rubrics apply to the whole change.

    The rubrics' gates replace the configured ones, but never those of the command line or the task.
    """
    rubric_gates = [gate for rubric in rubrics for gate in rubric.gates or ()]
    if task.gates is not None:
        return [*task.gates, *rubric_gates]
    each_has_gates = all(rubric.gates is not None for rubric in rubrics)
    if covered and each_has_gates and "gates" not in policy.pinned:
        return rubric_gates
    return [*policy.gates, *rubric_gates]


def attempts(policy: Policy, rubrics: Sequence[Rubric]) -> int:
    """Return the lowest of the rubrics' limits, or 0 if the run's own limit holds."""
    if "attempts" in policy.pinned:
        return 0
    limits = [1 + rubric.max_retries for rubric in rubrics if rubric.max_retries is not None]
    return min(limits, default=0)

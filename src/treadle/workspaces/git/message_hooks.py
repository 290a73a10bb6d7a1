"""This module tries a commit message on the repository's hooks, without making a commit."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

from treadle.core.text import tail
from treadle.system.git import REPOSITORY_VARIABLES
from treadle.system.process import ProcessSpec, supervise
from treadle.system.process_exit import Exit
from treadle.workspaces.git.confined_hooks import RUN_HOOK, hook_spec
from treadle.workspaces.git.index_file import copy_index
from treadle.workspaces.git.repository import Repository


def has_commit_msg_hook(repo: Repository) -> bool:
    return os.access(repo.hooks / "commit-msg", os.X_OK)


def refusal(repo: Repository, message: str, spec: ProcessSpec, index: Path | None = None) -> str:
    """Return what the commit-msg hook says in refusing the message, or "" if it does not refuse.

    As in a commit, prepare-commit-msg may edit the message first. The hooks get temporary copies
    of the message and of `index`, which by default is the user's.
    """
    if not has_commit_msg_hook(repo):
        return ""
    with tempfile.TemporaryDirectory() as folder:
        file, index_copy = Path(folder, "COMMIT_EDITMSG"), Path(folder, "index")
        file.write_text(message, encoding="utf-8")
        copy_index(index or repo.index, index_copy)
        env = dict.fromkeys(REPOSITORY_VARIABLES) | {
            "GIT_INDEX_FILE": str(index_copy),
            "GIT_EDITOR": ":",
        }

        spec = hook_spec(repo, replace(spec, cwd=repo.root), Path(folder))

        def run(hook: str, *args: str) -> Exit:
            argv = [*RUN_HOOK, str(repo.hooks / hook), str(file), *args]
            return supervise(argv, spec, env=env)

        if os.access(repo.hooks / "prepare-commit-msg", os.X_OK):
            run("prepare-commit-msg", "message")
        ended = run("commit-msg")
    if ended.end_reason:
        return "" if ended.end_reason == "halted" else "The hook did not end in time."
    return (tail(ended.output) or f"The hook exited with code {ended.code}.") if ended.code else ""

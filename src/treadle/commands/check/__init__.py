"""`treadle check` makes a task's checks of commits that already exist, whoever made them."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from treadle import settings
from treadle.commands.check import commits
from treadle.commands.check.checker import Checker, CommitReport
from treadle.config.option_table import CHECK
from treadle.config.options import Options, refuse_without_effect
from treadle.core.errors import Interrupted
from treadle.core.policy import WORKER_NUMBER, Policy
from treadle.evidence.gate_run import Halted
from treadle.store.project import Project
from treadle.system.process import ProcessSpec
from treadle.system.stop_flag import StopFlag
from treadle.wiring.sandbox import tried_sandbox_for
from treadle.workspaces.git.repository import Repository

__all__ = ["CommitReport", "check", "policy_for"]


def policy_for(project: Project, given: Options) -> Policy:
    """Return the policy. A verifier is called only if a flag asks for it."""
    policy = Policy(**settings.merge(project, CHECK, given))
    refuse_without_effect(given, policy)
    return settings.for_check(project, policy)


def check(
    project: Project,
    revisions: str | None,
    policy: Policy,
    stop_flag: StopFlag,
    show_activity: Callable[[str], None],
) -> Iterator[CommitReport]:
    """Yield the report of each commit, oldest first. Nothing in the repository is changed."""
    repo = Repository.find(project.root)
    with closing(repo.git), tempfile.TemporaryDirectory(prefix="treadle-check-") as scratch:
        spec = ProcessSpec(
            project.root,
            Path(scratch, "check.log"),
            {"LOOP_DISABLE": "1", WORKER_NUMBER: "1"},
            timeout=policy.timeout,
            idle_timeout=policy.idle_timeout,
            stop_flag=stop_flag,
            sandbox=tried_sandbox_for(policy, project.root),
        )
        checker = Checker(repo, policy, spec, show_activity)
        try:
            for commit in commits.in_range(repo, revisions):
                if stop_flag:
                    raise Halted
                yield project.secrets.masked(checker.check(commit), keep=("gates",))
        except Halted:
            raise Interrupted("the check was stopped", code=128 + stop_flag.signal) from None

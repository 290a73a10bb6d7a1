"""Checking everything that a run needs, without starting one."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import closing
from typing import Literal

from msgspec import Struct

from treadle import settings
from treadle.agents import AGENTS
from treadle.config.options import FILE, Options
from treadle.core.errors import TreadleError
from treadle.core.policy import Policy
from treadle.core.records import GateResult
from treadle.core.text import count, one_line, some, tail
from treadle.steps.gate import _describe as describe
from treadle.store.project import Project
from treadle.system.git import Git
from treadle.system.process import CannotStart, ProcessSpec, shell, supervise
from treadle.system.stop_flag import StopFlag
from treadle.wiring import backlog
from treadle.workspaces.repository import Repository

OLDEST_GIT = (2, 32)
VERSION_SECONDS = 30
Status = Literal["ok", "absent", "warning", "problem"]


class Check(Struct, frozen=True):
    name: str
    status: Status
    """Only a problem would stop a run."""
    detail: str
    remedy: str = ""


class Doctor:
    def __init__(self, project: Project, stop_flag: StopFlag) -> None:
        self._project = project
        self._stop_flag = stop_flag
        self._options: Options = {}
        self._busy = False

    def checks(self) -> Iterator[Check]:
        """One at a time, as some are slow."""
        examinations = {
            "config": self._config,
            "git": self._git,
            "journal": self._journal,
            "source": self._source,
            "agent": self._agents,
            "gate": self._gates,
        }
        for name, examine in examinations.items():
            try:
                for check in examine():
                    if self._stop_flag:
                        return
                    yield check
            except TreadleError as error:
                yield _failed(name, error)

    def _config(self) -> Iterator[Check]:
        self._options = settings.merge(self._project, {})
        if (self._project.root / FILE).exists():
            yield Check("config", "ok", FILE)
        else:
            yield Check("config", "absent", f"no {FILE}", "To write one: treadle init")

    def _git(self) -> Iterator[Check]:
        said = Git(self._project.root).run("--version").text
        if tuple(map(int, re.findall(r"\d+", said)[:2])) < OLDEST_GIT:
            oldest = ".".join(map(str, OLDEST_GIT))
            raise TreadleError(f"{said} is too old", f"Install git {oldest} or later.")
        yield Check("git", "ok", said)
        commits = bool(self._options.get("commit"))
        try:
            repo = Repository.find(self._project.root)
            repo.check_fit(commit=False)
        except TreadleError as error:
            yield _failed("repository", error)
            return
        with closing(repo.git):
            branch = repo.branch().removeprefix("refs/heads/") or "a detached HEAD"
            yield Check("repository", "ok", f"{repo.root}, on {branch}")
            try:
                repo.check_fit(commit=True)
            except TreadleError as error:
                yield _failed("commits", error, "problem" if commits else "warning")
            else:
                author = repo.git.run("var", "GIT_AUTHOR_IDENT").text.rsplit(" ", 2)[0]
                yield Check("commits", "ok", f"as {author}")

    def _journal(self) -> Iterator[Check]:
        project, path = self._project, self._project.home.journal
        nearest = next(place for place in (path, *path.parents) if os.path.exists(place))
        if not os.access(nearest, os.W_OK) or (nearest != path and not nearest.is_dir()):
            raise TreadleError(
                f"{path} cannot be written", "Set TREADLE_HOME to a folder that you can write to."
            )
        runs = project.runs()
        if live := next((run for run in runs if project.is_alive(run)), None):
            self._busy = True
            raise TreadleError(f"run {live.id} is working here now", "Wait for it, or stop it.")
        yield Check("journal", "ok", f"{path}, with {count(len(runs), 'run')} of this project")

    def _source(self) -> Iterator[Check]:
        if "source" not in self._options:
            found = backlog.candidates(self._project)
            hint = f"; found {some(found)}" if found else ""
            remedy = "Name one to `treadle run`, or save one with `treadle init`."
            yield Check("source", "warning", f"none is configured{hint}", remedy)
            return
        plan = backlog.plan(self._project, self._options)
        sizes = f"{count(len(plan.tasks), 'task')}, {len(plan.order)} to do"
        yield Check("source", "ok", f"{plan.source} ({plan.format}): {sizes}")
        for warning in plan.warnings[:10]:
            yield Check("source", "warning", warning)

    def _agents(self) -> Iterator[Check]:
        try:
            policy = settings.policy_for_run({"source": "", "commit": False, **self._options})
        except TreadleError as error:
            policy = Policy()
            yield _failed("agent", error)
        if policy.runner:
            yield Check("runner", "ok", f"`{policy.runner}` (not tried)")
        for name in AGENTS:
            yield self._agent(name, used=any(choice.name == name for choice in policy.agents))

    def _agent(self, name: str, *, used: bool) -> Check:
        if not (program := shutil.which(AGENTS[name].program)):
            return Check(name, "absent", "not on PATH")
        spec = ProcessSpec(self._project.root, timeout=VERSION_SECONDS, stop_flag=self._stop_flag)
        try:
            ended = supervise([program, "--version"], spec)
        except CannotStart as error:
            trouble = error.message
        else:
            if not (ended.code or ended.cut):
                version = one_line(ended.stdout or ended.stderr, 80)
                return Check(name, "ok", version + (", used by a run; login not tried" * used))
            why = "gave no answer" if ended.cut else f"exited {ended.code}"
            trouble = f"`{program} --version` {why}\n{tail(ended.output, 3)}".strip()
        remedy = "Install it again, or choose another agent."
        return Check(name, "problem" if used else "warning", trouble, remedy)

    def _gates(self) -> Iterator[Check]:
        policy = Policy(**self._options)
        if not policy.gates:
            remedy = f'Add to {FILE}, for example: gates = ["make test"]'
            yield Check("gate", "warning", "none is configured to check the agent's work", remedy)
        spec = ProcessSpec(
            self._project.root,
            env={"TREADLE_ROLE": "gate"},
            timeout=policy.timeout,
            idle_timeout=policy.idle_timeout,
            stop_flag=self._stop_flag,
        )
        for gate in policy.gates:
            if self._busy:
                yield Check("gate", "warning", f"`{gate}` was not tried, as a run is at work")
                continue
            ended = supervise(shell(gate), spec)
            if not (ended.code or ended.cut):
                yield Check("gate", "ok", f"`{gate}` passes")
                continue
            yield Check(
                "gate",
                "warning" if policy.allow_red else "problem",
                f"{describe(GateResult(gate, ended.code), ended)}\n{tail(ended.output, 8)}".strip(),
                "Fix it, or set allow_red = true if the backlog is meant to turn it green.",
            )


def _failed(name: str, error: TreadleError, status: Status = "problem") -> Check:
    return Check(name, status, error.message, error.remedy)

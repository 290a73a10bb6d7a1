"""Talking to another repository, within a time limit and without asking for a password."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from treadle.core.text import tail
from treadle.system.git import REDIRECTIONS, GitError
from treadle.system.process import ProcessSpec, supervise
from treadle.workspaces.repository import Repository

TIMEOUT = 600.0


class Remote:
    def __init__(
        self, repo: Repository, name: str, spec: ProcessSpec, pauses: Sequence[float] = ()
    ) -> None:
        """`name` may be a URL. A call that fails is tried again after each of `pauses`."""
        self._pauses = pauses
        self._repo = repo
        self.name = name
        self._common = ""
        self._spec = replace(spec, cwd=repo.root, timeout=TIMEOUT, idle_timeout=0)

    def _run(self, verb: str, options: list[str], *args: str) -> list[str]:
        for seconds in self._pauses:
            with suppress(GitError):
                return self._once(verb, options, *args)
            self._spec.stop_flag.sleep(seconds)
        return self._once(verb, options, *args)

    def _once(self, verb: str, options: list[str], *args: str) -> list[str]:
        lines: list[str] = []
        argv = [self._repo.git.program, "-c", "maintenance.auto=false", "-c", "gc.auto=0", verb]
        ended = supervise(
            [*argv, *options, "--", self.name, *args],
            self._spec,
            env=dict.fromkeys(REDIRECTIONS) | {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"},
            on_line=lambda line: lines.append(line.decode(errors="replace").rstrip("\n")),
        )
        if ended.code or ended.cut:
            raise GitError(
                f"git {verb} failed: {tail(ended.output, 4) or ended.cut}",
                "Check that git can reach the remote without asking, and has the right to do this.",
            )
        return lines

    def refs(self, *patterns: str) -> dict[str, str]:
        rows = (line.split("\t") for line in self._run("ls-remote", [], *patterns))
        return {name: oid for oid, name in rows}

    def branches(self) -> tuple[str, dict[str, str]]:
        """The default branch, and each branch's tip."""
        default, tips = "", {}
        for line in self._run("ls-remote", ["--symref"], "HEAD", "refs/heads/*"):
            value, _, name = line.partition("\t")
            if name == "HEAD" and value.startswith("ref: "):
                default = value.removeprefix("ref: refs/heads/")
            elif name.startswith("refs/heads/"):
                tips[name.removeprefix("refs/heads/")] = value
        return default, tips

    def fetch(self, oid: str, ref: str) -> None:
        """Have the object `oid` here, which `ref` reaches there."""
        if not self._repo.git.resolve(oid):
            self.fetch_refs(ref)
        if ref.startswith("refs/heads/"):
            self._common = oid

    def fetch_refs(self, *refspecs: str) -> None:
        # No ref of ours follows the remote, so git must be told what has come already.
        common = [f"--negotiation-tip={self._common}"] if self._common else []
        plain = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"]
        self._run("fetch", [*plain, "--refmap=", *common], *refspecs)

    def push(self, *refspecs: str, options: tuple[str, ...] = (), once: bool = False) -> None:
        plain = ["--quiet", "--no-follow-tags", "--recurse-submodules=no"]
        (self._once if once else self._run)("push", [*plain, *options], *refspecs)

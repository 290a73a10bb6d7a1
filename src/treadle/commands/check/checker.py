"""A checker examines one commit at a time, in a second folder."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from msgspec import Struct

from treadle import guards
from treadle.commands.check.commits import Commit
from treadle.commands.check.grading import Opinion, ask_verifier
from treadle.core.errors import TreadleError
from treadle.core.policy import Policy
from treadle.core.records import Check, GateResult, SuiteResult, Verdict
from treadle.core.text import join_names, one_line
from treadle.evidence.change import ChangeUnderTest
from treadle.evidence.examination import Examination
from treadle.evidence.fresh_clone import FreshClones
from treadle.evidence.gate_run import GateRunner
from treadle.evidence.red_gates import Allowance
from treadle.evidence.saved_runs import SavedRuns
from treadle.evidence.wording import remedy
from treadle.system.process import ProcessSpec
from treadle.wiring.workspaces import second_folders_of
from treadle.workspaces.git.repository import Repository


class CommitReport(Struct, frozen=True):
    """These fields are the keys of a commit in `check --json`."""

    commit: str
    subject: str
    ok: bool
    reason: str | None
    """This says why a gate or the verifier has failed the commit."""
    detail: str | None
    """This shows the failures."""
    findings: tuple[str, ...]
    """Those that a verifier has cleared stay listed."""
    gates: tuple[GateResult, ...]
    tests: SuiteResult | None
    added_tests: tuple[str, ...]
    checks: tuple[Check, ...]
    gaps: tuple[str, ...]
    verdict: Verdict | None


class Checker:
    def __init__(
        self,
        repo: Repository,
        policy: Policy,
        spec: ProcessSpec,
        show_activity: Callable[[str], None],
    ) -> None:
        self._repo = repo
        self._policy = policy
        self._spec = spec
        self._show_activity = show_activity
        self._folders = second_folders_of(repo)
        self._clones = FreshClones(self._folders, policy.all_gates)
        self._gaps: list[str] = []
        """These hold for every further commit."""

    def check(self, commit: Commit) -> CommitReport:
        policy, change = self._policy, self._change_of(commit)
        examination = self._run_gates(commit, change)
        red = next((run.command for run in examination.runs.values() if run.exit_code), "")
        if red and self._clones.may_need_ignored_files(change.head, change.runner, red):
            self._gaps.append(self._clones.add_ignored_files())
            examination = self._run_gates(commit, change)
        findings = [*self._guard_findings(change), *examination.look_for_findings()]
        examination.save_runs(change.new_tree)
        objection, opinion = examination.objection, Opinion()
        if policy.grading and not objection:
            self._show_activity("asking the verifier")
            opinion = ask_verifier(self._repo, self._spec, commit, examination, findings)
        reason = objection.reason if objection else opinion.objection
        output = [objection.detail if objection else opinion.summary]
        return CommitReport(
            commit=commit.id,
            subject=one_line(commit.message.partition("\n")[0]),
            ok=not reason and (not findings or policy.grading),
            reason=reason or None,
            detail="\n".join([*output, *examination.failures_of_old_tests]).strip() or None,
            findings=tuple(findings),
            gates=examination.gates,
            tests=examination.tests,
            added_tests=examination.added_tests,
            checks=("guards", *examination.checks, *(("verifier",) if opinion.verdict else ())),
            gaps=(*examination.gaps, *self._gaps, *_older_failures(examination)),
            verdict=opinion.verdict,
        )

    def _change_of(self, commit: Commit) -> ChangeUnderTest:
        repo = self._repo
        parent = commit.parents[0] if commit.parents else ""
        old_tree, new_tree = repo.tree_of(parent), repo.tree_of(commit.id)
        paths = list(repo.git.diff(old_tree, new_tree))
        # What a merge takes over from another parent belongs to that parent's commits.
        for other in commit.parents[1:]:
            differing = repo.git.diff(repo.tree_of(other), new_tree)
            paths = [path for path in paths if path in differing]
        spec = replace(self._spec, env={**self._spec.env, "TREADLE_ROLE": "gate"})
        return ChangeUnderTest(
            paths=paths,
            commands=self._policy.gates,
            old_tree=old_tree,
            new_tree=new_tree,
            head=parent,
            read=repo.read_file,
            is_old_tree=old_tree.__eq__,
            runner=GateRunner(self._policy, spec, repo.root, paths, self._show_activity),
            saved_runs=SavedRuns(spec.log.parent / "test-results"),
            second_folders=self._folders,
            is_merge=len(commit.parents) > 1,
        )

    def _run_gates(self, commit: Commit, change: ChangeUnderTest) -> Examination:
        gates = self._policy.gates
        may_be_red = _red_on_parent(change, gates) if self._policy.allow_red else ()
        examination = Examination(change, Allowance(may_be_red))
        if not gates:
            return examination
        with self._clones.open(change.new_tree, commit.id) as folder:
            for command in gates:
                run = examination.run_gate(command, folder)
                program = run.missing_program
                if program and "/" not in program and examination.objection:
                    raise TreadleError(examination.objection.reason, remedy(run))
        return examination

    def _guard_findings(self, change: ChangeUnderTest) -> list[str]:
        policy, paths = self._policy, change.paths
        findings = guards.changed_gates(
            paths, change.old_file, change.new_file, policy.gates, policy.folder
        )
        # The git hooks are not among these, because they play no part in this check.
        matched = guards.matching(paths, policy.protect, "--protect") if policy.protect else set()
        if protected := [path for path in paths if path in matched or guards.is_setting(path)]:
            findings.insert(0, f"The commit changes the protected {join_names(protected)}.")
        return findings


def _red_on_parent(change: ChangeUnderTest, commands: Sequence[str]) -> list[str]:
    runs = map(change.baseline.saved_or_fresh, commands)
    return [run.command for run in runs if run and run.exit_code]


def _older_failures(examination: Examination) -> list[str]:
    """Return a gap for each red gate of a failed commit that is red on its parent too."""
    if not (examination.objection and examination.change.head):
        return []
    red = [run.command for run in examination.runs.values() if run.exit_code]
    return [
        f"the gate `{command}` is red on the parent too. The cause may be older than "
        "this commit, or the gate may need files from outside the repository."
        for command in _red_on_parent(examination.change, red)
    ]

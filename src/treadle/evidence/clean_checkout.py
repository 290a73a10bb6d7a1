"""This module runs the gates on the commit alone, without the files that only this tree has."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from treadle.core.errors import TreadleError
from treadle.core.text import join_names, one_line
from treadle.evidence import wording
from treadle.evidence.change import ChangeUnderTest
from treadle.evidence.gate_run import GateRun
from treadle.evidence.red_gates import Objection


@dataclass(frozen=True)
class LeftOut:
    """The gates saw these files, but the commit will not have them."""

    commit_tree: str
    """The commit will have this tree. It is empty if that is not known."""
    uncommitted: Sequence[str]
    """The user has uncommitted work at these paths."""
    ignored: Sequence[str]
    """The task has changed these files, which git ignores."""

    def __str__(self) -> str:
        parts = []
        if self.uncommitted:
            parts.append(f"the uncommitted work in {join_names(self.uncommitted)}")
        if self.ignored:
            parts.append(f"the change to {join_names(self.ignored)}, which git ignores")
        return " and ".join(parts)


@dataclass
class CleanCheckout:
    was_checked: bool = False
    objection: Objection | None = None
    gaps: list[str] = field(default_factory=list)


def check_clean(
    runs: Sequence[GateRun], change: ChangeUnderTest, left_out: LeftOut, red_before: Collection[str]
) -> CleanCheckout:
    """Repeat the gates' `runs` on a clean checkout. Those in `red_before` may fail on HEAD."""
    result = CleanCheckout()

    def cannot_check(cause: str) -> None:
        result.gaps.append(
            f"the commit could not be checked on its own, because {cause}. "
            f"The gates may have passed only with {left_out}."
        )

    if not left_out.commit_tree:
        cannot_check("it overlaps your uncommitted work")
        return result
    purpose = one_line(f"on a clean checkout, without {left_out}")
    for run in runs:
        if run.exit_code and run.cases is None:
            continue
        try:
            clean = change.run_elsewhere(
                run.command, left_out.commit_tree, purpose, without=left_out.ignored
            )
            if not _is_worse(clean, run):
                result.was_checked = True
            elif cause := _other_cause(clean, run, change, left_out, run.command in red_before):
                cannot_check(cause)
            else:
                ended = wording.how_it_ended(clean, change.runner.policy)
                reason = f"{ended} on a clean checkout of the commit, which lacks {left_out}"
                detail = wording.failures(clean, clean.failed_only_here(run))
                return CleanCheckout(True, Objection(reason, detail), result.gaps)
        except TreadleError as error:
            cannot_check(error.message)
            break
    return result


def _other_cause(
    clean: GateRun, run: GateRun, change: ChangeUnderTest, left_out: LeftOut, was_red: bool
) -> str:
    """Return why the failure on the clean checkout is not the task's fault, if it is not."""
    gate = f"the gate `{run.command}`"
    control = change.run_elsewhere(run.command, change.new_tree, "with all the files")
    if not _is_worse(clean, control):
        return f"{gate} fails outside the working tree, even with all its files"
    if was_red or not change.head:
        return ""
    parent = change.run_elsewhere(
        run.command, change.head, "on the commit before", without=left_out.ignored
    )
    if parent.exit_code and (parent.cases is None or not clean.failed_only_here(run, parent)):
        return f"{gate} also fails on a clean checkout of the commit before it"
    return ""


def _is_worse(run: GateRun, other: GateRun) -> bool:
    return bool(run.failed_only_here(other) or (run.exit_code and not other.exit_code))

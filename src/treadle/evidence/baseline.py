"""This module finds out how a gate ends without the change, at the least cost."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from treadle import test_reports
from treadle.core.errors import TreadleError
from treadle.evidence.gate_run import GateRun
from treadle.evidence.saved_runs import SavedRuns


@dataclass
class BaselineRuns:
    """These are the gates' runs on the tree from which a change starts."""

    tree: str
    is_same_tree: Callable[[str], bool]
    """This tells whether another tree differs from `tree` in nothing that matters to a gate."""
    saved_runs: SavedRuns
    usual_gates: tuple[str, ...]
    run_gate: Callable[[str], GateRun] | None
    """This runs a gate on `tree`, if that is possible."""
    _known: dict[str, GateRun | None] = field(default_factory=dict)
    _already_run: set[str] = field(default_factory=set)

    def to_compare_with(self, run: GateRun) -> GateRun | None:
        """Return the same gate's run without the change, unless it could show nothing."""
        command = run.command
        if self._known.get(command):
            return self._known[command]
        if run.cases is None and not self._may_have_reported(command):
            return None
        # A task's own command that passes its tests is not worth a second run.
        if command not in self.usual_gates and run.cases and not run.exit_code:
            return self._saved(command)
        return self.saved_or_fresh(command)

    def saved_or_fresh(self, command: str) -> GateRun | None:
        return self._saved(command) or self.fresh(command)

    def fresh(self, command: str) -> GateRun | None:
        """Return a run that was made for this change, since a saved one had other conditions."""
        saved = self._saved(command)
        if self.run_gate and command not in self._already_run:
            self._already_run.add(command)
            with suppress(TreadleError):
                run = self.run_gate(command)
                # A gate that breaks down in the second folder says nothing of the tree.
                if run.cases is not None or not run.exit_code or not saved:
                    self._known[command] = run
                    self.saved_runs.save(run, self.tree)
        return self._known[command]

    def _saved(self, command: str) -> GateRun | None:
        if command not in self._known:
            self._known[command] = self.saved_runs.find(command, self.is_same_tree)
        return self._known[command]

    def _may_have_reported(self, command: str) -> bool:
        has_reported = self.saved_runs.has_reported(command)
        return test_reports.names_a_test_runner(command) if has_reported is None else has_reported

"""This simulation adds a model of git, so that a test can say which trees are gated and land.

A tree is a set of changes, written as one string. Chance decides which changes fail their gates
alone, which pairs fail together or conflict, when the user commits, and when the process dies.
"""

import random
from dataclasses import dataclass

from tests.support.simulation import Simulation
from treadle.core import events, flow
from treadle.core.model import Task
from treadle.core.policy import AgentChoice, Policy
from treadle.core.results import (
    Baseline,
    Change,
    Committed,
    GateResults,
    NewBaseline,
    Result,
    SpeculativeCommit,
)


def changes_in(tree):
    return set(tree.split())


def tree_of(changes):
    return " ".join(sorted(changes))


@dataclass(frozen=True)
class Odds:
    bad: float = 0
    clash: float = 0
    conflict: float = 0
    crash: float = 0
    user_commit: float = 0
    reformat: float = 0


class QueueModel(Simulation):
    def __init__(self, size, seed, odds, **options):
        tasks = tuple(Task(str(n), "Work") for n in range(size))
        policy = Policy(agents=(AgentChoice("claude"),), max_failures=0, isolate=True, **options)
        self.seed, self.odds, self.dice = seed, odds, random.Random(seed)
        super().__init__(tasks, policy, flow.standard(policy), self.dice.choice, self._crashes)
        self.trees = {"start": ""}
        """This has the tree of each commit, speculative or not."""
        self.tip = "start"
        self.landings = []
        """Each has the task, its commit and its tree."""
        self.green = set()
        self.gate_runs = []
        """Each run in the queue that has ended has the task's queue entry and the tree."""

    def _crashes(self):
        if len(self.log) > 3000 or self.dice.random() >= self.odds.crash:
            return False
        for active in self.state.active_tasks.values():  # A step may have had its effect.
            if active.phase == "running" and active.step == "commit" and self.dice.random() < 0.5:
                self._commit(active)
        return True

    def _happens(self, odds, *names):
        """Give the same answer whenever the same changes are asked about."""
        return random.Random(repr((self.seed, odds, sorted(names)))).random() < odds

    def _any_pair(self, odds, some, others):
        return any(self._happens(odds, a, b) for a in some for b in others if a != b)

    def is_bad(self, change):
        return not change.startswith("user") and self._happens(self.odds.bad, change)

    def _passes(self, tree):
        changes = {change for change in changes_in(tree) if not change.startswith("user")}
        if any(map(self.is_bad, changes)) or self._any_pair(self.odds.clash, changes, changes):
            return False
        self.green.add(tree)
        return True

    def _new_commit(self, tree):
        name = f"commit-{len(self.trees)}"
        self.trees[name] = tree
        return name

    def _baseline(self, commit):
        return Baseline(commit, "", self.trees[commit])

    def _finish(self, active):
        if len(self.log) < 3000 and self.dice.random() < self.odds.user_commit:
            edit = f"user-{len(self.log)}"
            self.tip = self._new_commit(tree_of({*changes_in(self.trees[self.tip]), edit}))
        perform = getattr(self, f"_{self.state.step_of(active).kind}", lambda active: Result())
        self.record(events.Finished(active.task.id, perform(active)))

    def _begin(self, active):
        base = self._baseline(self.tip)
        return Result(facts=(NewBaseline(base), Change(base.tree)))

    def _prepare(self, active):
        old, new = map(changes_in, active.earlier_work or ("", ""))
        return Result(facts=(Change(tree_of(changes_in(active.base.tree) | (new - old))),))

    def _work(self, active):
        change = f"{active.task.id}/{len(self.log)}"
        return Result(facts=(Change(tree_of({*changes_in(active.base.tree), change})),))

    def _gate(self, active):
        if self._passes(active.tree):
            return Result(facts=(GateResults((), passed_tree=active.tree),))
        return Result("reject", "red", facts=(GateResults(()),))

    def _rebase(self, active):
        entry = self.state.queue[active.task.id]
        base = self._baseline(entry.onto or self.tip)
        own = changes_in(entry.tree) - changes_in(entry.base.tree)
        tree = tree_of(changes_in(base.tree) | own)
        facts = (NewBaseline(base), Change(tree))
        incoming = changes_in(base.tree) - changes_in(entry.base.tree)
        if self._any_pair(self.odds.conflict, own, incoming):
            return Result("conflict", facts=(NewBaseline(base), Change(f"{tree} markers")))
        facts += (SpeculativeCommit(self._new_commit(tree)),)
        if known := entry.gate_results.get(tree):
            return Result(known.signal, facts=facts + known.facts)
        return Result("moved", facts=facts)

    def _regate(self, active):
        entry = self.state.queue[active.task.id]
        if entry.onto is None and self.dice.random() < 0.7:  # It may end before it is cancelled.
            return Result("halt")
        self.gate_runs.append((entry, active.tree))
        return self._gate(active)

    def _confirm(self, active):
        entry = self.state.queue[active.task.id]
        if self.trees[self.tip] != active.base.tree:
            return Result("moved")
        facts = (NewBaseline(self._baseline(self.tip)),)
        if entry.failure is None:
            return Result(facts=facts)
        return Result("reject" if entry.base.tree == active.base.tree else "conflict", facts=facts)

    def _commit(self, active):
        if self.tip != active.base.head:
            return Result("moved")
        if not active.reformatted and self.dice.random() < self.odds.reformat:
            tree = tree_of({*changes_in(active.tree), f"{active.task.id}/hook{len(self.log)}"})
            return Result("reformatted", facts=(Change(tree),))
        self.tip = self._new_commit(active.tree)
        self.landings.append((active.task.id, self.tip, active.tree))
        return Result(facts=(Committed(self.tip),))

    def _park(self, active):
        for name, commit, _ in self.landings:
            if name == active.task.id and active.resume_at == self.state.flow.recheck:
                return Result("landed", facts=(Committed(commit),))
        return Result()

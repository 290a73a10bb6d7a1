"""What every engine tells and tries before a run's first task."""

import time
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from treadle.agents.streaming import StreamingAgent
from treadle.core.agent_choice import agents_by_attempt
from treadle.core.errors import Busy, Interrupted, TreadleError
from treadle.core.events import Answered, Opened
from treadle.core.flow import Flow, Step
from treadle.core.model import Backlog, Task
from treadle.core.policy import Policy
from treadle.core.records import TaskReport
from treadle.core.request import Request
from treadle.core.results import RedGate, Result
from treadle.core.state import LONGEST_WAIT, ActiveTask, State
from treadle.ports import Agent, Observer, Source
from treadle.system.stop_flag import StopFlag

TRIAL = "first-gates"


class Preflight:
    """Collects the notes and the red gates with which the run opens."""

    def __init__(self, request: Request, observer: Observer, stop_flag: StopFlag) -> None:
        self._request = request
        self._policy = request.policy
        self._observer = observer
        self._stop_flag = stop_flag
        self.notes = list(request.notes)
        self.red: tuple[str, ...] = ()
        for note in self.notes:
            observer.notice(f"warning: {note}")

    def warn(self, note: str) -> None:
        self.notes.append(note)
        self._observer.notice(note)

    def opened(self, policy: Policy, source_name: str) -> Opened:
        request, notes = self._request, tuple(self.notes)
        return Opened(policy, request.flow, source_name, self.red, notes, request.kind)

    def answers(self, state: State) -> list[Answered]:
        answer, waiting = self._request.answer, state.unanswered() or state.active_tasks.values()
        return [] if answer is None else [Answered(each.task.id, answer) for each in waiting][:1]

    def read(self, source: Source) -> Backlog:
        last = time.time() + (self._policy.deadline or LONGEST_WAIT)
        for _ in range(10):
            try:
                return source.read()
            except Busy as busy:
                if not self._policy.wait_for_limits or busy.until > last:
                    raise Interrupted(busy.message, busy.remedy) from busy
                when = time.strftime("%H:%M:%S", time.localtime(busy.until))
                self._observer.notice(f"{busy.message}; waiting until {when}.")
                self._stop_flag.sleep(busy.until - time.time())
                self._stop_if_halted()
        return source.read()

    def _stop_if_halted(self) -> None:
        if self._stop_flag:
            raise Interrupted("stopped before the first task", code=128 + self._stop_flag.signal)

    def check_budget(self, outlook: State, agents: Mapping[str, Agent]) -> None:
        policy = self._policy
        if not policy.budget:
            return
        tasks = (outlook.tasks[name] for name in outlook.plan.unfinished())
        choices = {rung for task in tasks for rung in agents_by_attempt(policy, task)}
        if script := self._request.flow.script:
            runtimes = (script.router, *(skill.runtime for skill in script.skills.values()))
            choices = {runtime.agent for runtime in runtimes if runtime}
        if policy.verifier and not policy.no_verifier:
            choices.add(policy.verifier)
        for choice in sorted(choices, key=str):
            agent = agents.get(choice.name)
            if agent and not agent.reports_cost:
                self.warn(f"--budget cannot be enforced for {choice}, which reports no cost.")
            elif isinstance(agent, StreamingAgent) and not agent.can_price(choice.model):
                # The report names the model among its gaps once a call has used it.
                self._observer.notice(
                    f"--budget cannot be enforced for {choice}: its model has no known price."
                )

    def try_gates(self, run: State, outlook: State, perform: Callable[[State], Result]) -> None:
        """Those that are new to `run`. `perform` carries out the step of the flight named ""."""
        policy = self._policy
        untried = tuple(gate for gate in policy.gates if gate not in run.policy.gates)
        if not untried or not (policy.try_gates_first or policy.allow_red):
            return
        self._observer.notice("Trying the gates before the first task.")
        result = perform(_trial(run.run_id, replace(policy, gates=untried), outlook))
        self._stop_if_halted()
        self.notes += result.notes
        red = [fact for fact in result.facts if isinstance(fact, RedGate)]
        self.red = tuple(untried[gate.position] for gate in red)
        if result.signal == "pause":
            raise TreadleError(result.reason)
        if self.red and not policy.allow_red:
            raise TreadleError(
                "\n".join([red[0].description, *result.notes]),
                "Fix it first, or pass --allow-red if the backlog is meant to turn it green.",
            )


def _trial(run_id: str, policy: Policy, outlook: State) -> State:
    flow = Flow({TRIAL: Step("trial")}, TRIAL, TRIAL)
    active = ActiveTask(Task("", ""), step=TRIAL)
    return State(
        run_id,
        policy,
        flow,
        outlook.source_name,
        outlook.tasks,
        {"": TaskReport("", "")},
        active_tasks={"": active},
    )

"""What the agent CLIs share: a prompt on stdin, JSON events on stdout, and the ways to end."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import replace

from treadle.agents.budget import BudgetWatch
from treadle.agents.transcript import Transcript
from treadle.core.text import tail, valid
from treadle.ports import Call, Ending, Reply
from treadle.system.process import CannotStart, Exit, ProcessSpec, supervise


class StreamingAgent(ABC):
    name: str
    program: str
    reports_cost = True
    reports_status = True
    package: str
    """The npm package that installs the program."""
    login: str
    """The remedy for a failed login."""
    transcript: Callable[[Call], Transcript]

    @abstractmethod
    def arguments(self, call: Call, session: str) -> list[str]:
        """The command line after the program's name. `session` is the one to resume, if any."""

    def environment(self, call: Call) -> dict[str, str | None]:
        return {}

    def can_price(self, model: str) -> bool:
        """Whether calls to `model` will have a cost, as far as can be told before the first."""
        return True

    def installing(self) -> str:
        return f"Install it (npm install -g {self.package})"

    def ask(self, call: Call) -> Reply:
        if call.resume and call.resume.session:
            reply, worked = self._run(call, call.resume.session)
            # A session that is gone makes the CLI fail before the model says anything.
            if worked or reply.ending not in ("crashed", "unusable"):
                return reply
        return self._run(replace(call, resume=None), "")[0]

    def _run(self, call: Call, session: str) -> tuple[Reply, bool]:
        transcript = before_cut = self.transcript(call)
        budget = BudgetWatch(transcript, call.is_over_budget) if call.is_over_budget else None
        over_budget = False

        def exit_timeout() -> float | None:
            nonlocal before_cut, over_budget
            wait = transcript.exit_timeout()
            over_budget = wait is None and budget is not None and budget.must_end()
            before_cut = copy(transcript)
            return 0 if over_budget else wait

        try:
            done = supervise(
                [self.program, *self.arguments(call, session)],
                call.spec,
                stdin=valid(call.prompt).encode(),
                env=self.environment(call),
                on_line=transcript.on_stdout,
                on_error_line=transcript.on_stderr,
                patience=exit_timeout,
            )
        except CannotStart as error:
            remedy = f"{self.installing()}, or choose another --agent."
            return Reply("unusable", error=f"{error}\n  {remedy}"), False
        # A CLI that is being ended may report that as an error, which is not why it was ended.
        judged = before_cut if done.cut else transcript
        if over_budget and transcript.finished and transcript.message and not transcript.fault:
            judged, over_budget = (
                transcript,
                False,
            )  # The answer came while the CLI was being ended.
        ending, problem = self._judge(judged, replace(done, cut="halted") if over_budget else done)
        transcript.complete_cost()
        cost = transcript.cost
        reply = Reply(
            ending,
            message=judged.message,
            error=problem,
            denials=tuple(transcript.denials),
            resets_at=judged.fault.resets_at if judged.fault and ending == "limited" else None,
            session=transcript.session,
            cost_usd=cost.usd,
            input_tokens=cost.input_tokens,
            output_tokens=cost.output_tokens,
            totals=transcript.totals,
            cost_estimated=cost.estimated,
            cost_incomplete=cost.incomplete,
            uncounted=tuple(cost.uncounted),
            setup_suspected=ending == "crashed" and transcript.suspects_setup(done.stderr),
            over_budget=over_budget,
        )
        return reply, transcript.model_replied

    def _judge(self, transcript: Transcript, done: Exit) -> tuple[Ending, str]:
        settled = transcript.finished or transcript.gave_up
        fault = transcript.fault
        # Time that ran out while the service was failing or refusing is no fault of the task.
        settled |= fault is not None and fault.ending != "crashed"
        if (done.cut == "halted" or not settled) and (
            cut := interruption(done, transcript.call.spec)
        ):
            said = "" if done.cut == "halted" else tail("\n".join(transcript.last_lines))
            return cut[0], f"{self.name} {cut[1]}\n{said}".strip()
        if fault := transcript.exit_fault(done.code, done.stderr):
            return fault.ending, fault.explain(self.name, self.login)
        clean = transcript.explains_exit(done.code) or bool(done.cut)
        if clean and transcript.denials and not (transcript.finished and transcript.message):
            return (
                "denied",
                f"{self.name} was refused a permission: {'; '.join(transcript.denials)}",
            )
        if clean and transcript.finished:
            return "answered", ""
        said = tail(done.stderr or ("" if transcript.started else done.stdout), 10, 1000)
        unfinished = "" if transcript.finished else " without a result"
        return "crashed", f"{self.name} {describe_exit(done)}{unfinished}\n{said}".strip()


def interruption(done: Exit, spec: ProcessSpec) -> tuple[Ending, str] | None:
    if done.cut == "timeout":
        return "timeout", f"was still running after {spec.timeout:g} s (--timeout)"
    if done.cut == "idle":
        return "idle", f"was idle for {spec.idle_timeout:g} s (--idle-timeout)"
    return ("halted", "was stopped") if done.cut == "halted" else None


def describe_exit(done: Exit) -> str:
    return f"was ended by signal {-done.code}" if done.code < 0 else f"exited with code {done.code}"

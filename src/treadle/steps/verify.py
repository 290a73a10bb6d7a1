"""The verifier's steps: a fresh, read-only agent that never sees the maker's words."""

from collections.abc import Sequence
from typing import Any

from treadle import prompts
from treadle.core import verdict
from treadle.core.events import Grading, Result
from treadle.core.policy import Rubric
from treadle.core.records import Verdict
from treadle.core.text import backticks, one_line, some
from treadle.core.verdict import Ruling
from treadle.ports import Capture
from treadle.steps.agent_call import ask, unanswered
from treadle.steps.capture import undo_strays
from treadle.steps.context import StepContext
from treadle.steps.gate import evidence

DIFF_LIMIT = 60_000
MOST_PATHS = 300


def vouch(context: StepContext) -> Result:
    """Put the guard's doubts to the verifier."""
    doubts = context.active.doubts
    text = prompts.render("rubric-doubt", doubts=prompts.bullets(doubts))
    # With no change to read, what the checks say is all there is to go by.
    review = _Review(context, () if context.active.record.changed_files else context.commands)
    ruling = review.consult(Rubric("doubt", text, 1))
    if isinstance(ruling, Result):
        return ruling
    if isinstance(ruling, str) or not ruling.passes:
        said = ruling if isinstance(ruling, str) else f"The verifier said no: {ruling.summary}"
        return review.result("reject", doubts[0], detail="\n".join([*doubts[1:], said]))
    return review.result(gaps=tuple(f"a verifier vouched for this: {doubt}" for doubt in doubts))


def verify(context: StepContext) -> Result:
    rubrics = context.rubrics
    # A verifier that may not run commands can rule on a gate only from its output.
    cited = [gate for gate in context.commands if any(gate in rubric.text for rubric in rubrics)]
    review = _Review(context, cited)
    rulings: dict[str, Ruling] = {}
    for rubric in rubrics:
        ruling = review.consult(rubric)
        if isinstance(ruling, Result):
            return ruling
        if isinstance(ruling, str):
            return review.result("reject", ruling)
        rulings[rubric.name] = ruling
    score = Verdict(sum(r.passed for r in rulings.values()), sum(r.total for r in rulings.values()))
    unscorable = tuple(f"{name}: {r.unscorable}" for name, r in rulings.items() if r.unscorable)
    text = "\n\n".join(f"# Rubric: {name}\n\n{ruling.text}" for name, ruling in rulings.items())
    grading = Grading(score, text, unscorable)
    if score.passed == score.total:
        return review.result(grading=grading)
    why = f"the verifier failed it ({score.passed}/{score.total})"
    summary = "\n".join(ruling.summary for ruling in rulings.values() if not ruling.passes)
    return review.result("reject", why, detail=summary, grading=grading)


class _Review:
    """The material that a verifier is shown, and the calls made about it."""

    def __init__(self, context: StepContext, checks: Sequence[str]) -> None:
        self._context = context
        self._gates = context.active.gate_output and (
            f"An earlier version of this work failed a gate:\n\n"
            f"{_fenced(context.active.gate_output)}"
        )
        self._tree = context.active.tree
        if checks:
            output, self._tree = evidence(context, checks)
            self._gates = f"Treadle ran these on the work just now:\n\n{_fenced(output)}"
        self._files = self._snapshot().tree
        self._task = self._describe_task()
        self._change = self._describe_change()

    def _describe_task(self) -> str:
        task = self._context.task
        parts = (
            task.title,
            task.body,
            prompts.bullets(task.acceptance),
            self._context.policy.prompt,
        )
        return _fenced("\n\n".join(part.strip() for part in parts if part.strip()))

    def _describe_change(self) -> str:
        context, paths = self._context, self._context.active.record.changed_files
        if not paths:
            return "No file was changed."
        if len(paths) <= MOST_PATHS:
            patch = context.workspace.patch(context.base.tree, self._tree)
            if len(patch) <= DIFF_LIMIT:
                return _fenced(patch)
        listed = "\n".join(str(context.workspace.root / path) for path in paths[:MOST_PATHS])
        more = f"\n\nThere are {len(paths) - MOST_PATHS} more." if paths[MOST_PATHS:] else ""
        return (
            "The diff is too large to show. These files were added, changed or removed; read them. "
            f"`git diff {context.base.tree} {self._tree}` prints it.\n\n{_fenced(listed)}{more}"
        )

    def consult(self, rubric: Rubric) -> Ruling | str | Result:
        """A ruling, or why there is none, or the result of a call that the run must deal with."""
        context, choice, problem = self._context, self._context.active.agent, ""
        assert choice is not None
        for _ in range(2):
            context.say(f"asking again: {problem}" if problem else f"rubric: {rubric.name}")
            prompt = prompts.render(
                "verifier",
                rubric=rubric.text.strip(),
                task=self._task,
                change=self._change,
                gates=self._gates and f"# Gate output\n\n{self._gates}\n\n",
                again=problem and f"\nAn earlier answer could not be used, because {problem}.",
            )
            reply = ask(context, choice, "verifier", prompt, read_only=True)
            meddled = self._undo_writes()
            if reply.ending in ("halted", "unusable", "limited"):
                return unanswered(context, choice, reply)
            try:
                if meddled:
                    raise verdict.Unsound(f"it came with changes to {meddled}")
                if reply.ending != "answered":
                    raise verdict.Unsound(f"it never came ({one_line(reply.error)})")
                said = reply.message.replace(prompt.strip(), "")
                return verdict.parse(said, rubric.criteria, self._untrusted())
            except verdict.Unsound as unsound:
                problem = str(unsound)
        return f"the verifier gave no usable verdict, twice: {problem}"

    def _untrusted(self) -> list[str]:
        """What a maker could have planted a verdict in."""
        context = self._context
        files = (
            context.workspace.read(self._tree, p) for p in context.active.record.changed_files[:50]
        )
        texts = [data[:200_000].decode(errors="replace") for data in files if data]
        return [self._task, self._change, self._gates, *texts]

    def _snapshot(self) -> Capture:
        """Of every file, whether or not it is part of the task's change."""
        return self._context.workspace.capture(
            self._context.base, self._context.label, lambda path: False
        )

    def _undo_writes(self) -> str:
        context, found = self._context, self._snapshot()
        context.note(*found.notes)
        shelf, paths = undo_strays(context, self._files, found.tree, kept=(), name="verifier")
        if paths:
            context.note(f"the verifier changed {some(paths)}. That was undone; it is on {shelf}.")
        context.note(*(f"while the verifier ran, {violation}." for violation in found.violations))
        return some(paths) or ("protected files" if found.violations else "")

    def result(self, *how: Any, **learned: Any) -> Result:
        log = str(self._context.spec("verifier").log)
        return self._context.result(*how, log=log, tree=self._tree, **learned)


def _fenced(text: str) -> str:
    fence = backticks(text)
    return f"{fence}\n{text.rstrip()}\n{fence}"

"""These steps ask the verifier, a fresh and read-only agent that never sees the maker's words."""

from collections.abc import Sequence

from treadle import prompts
from treadle.core import verdict
from treadle.core.policy import AgentChoice, Rubric
from treadle.core.records import Verdict
from treadle.core.results import Grading, Result
from treadle.core.text import code_fence, join_names, one_line
from treadle.core.verdict import ParsedVerdict
from treadle.ports import Reply
from treadle.steps import user_input
from treadle.steps.agent_call import call_agent, result_of_failed_call
from treadle.steps.capture import capture_after_checks
from treadle.steps.context import StepContext
from treadle.steps.gate import output_of
from treadle.steps.read_only import writes_undone

DIFF_LIMIT = 60_000
MOST_PATHS = 300


class _NoVerdict(Exception):
    """The verifier has twice failed to give a usable verdict. The message says why."""


class _Unavailable(Exception):
    """The verifier could not be called, which is no fault of the attempt."""

    def __init__(self, result: Result) -> None:
        self.result = result


def review_findings(context: StepContext) -> Result:
    """Ask the verifier whether the task calls for what the guards have found."""
    findings = context.active.findings
    text = prompts.render("rubric-findings", findings=prompts.bullets(findings))
    # With no change to read, the output of the checks is all that there is to go by.
    review = _Review(context, () if context.record.changed_files else context.checks)
    try:
        ruling = review.ask(Rubric("findings", text, 1), "reviewing the guards' findings")
    except _Unavailable as error:
        return error.result
    except _NoVerdict as error:
        objection = str(error)
    else:
        objection = "" if ruling.passes else f"The verifier upheld the findings: {ruling.summary}"
    review.finish()
    if objection:
        return context.result("reject", findings[0], detail="\n".join([*findings[1:], objection]))
    context.gaps += (f"a verifier reviewed and accepted this finding: {text}" for text in findings)
    return context.result()


def grade(context: StepContext) -> Result:
    """Have the change graded against each of its rubrics. Every criterion must pass."""
    rubrics = context.rubrics
    # A verifier that may not run commands can judge a gate only by its output.
    cited = [gate for gate in context.checks if any(gate in rubric.text for rubric in rubrics)]
    review = _Review(context, cited)
    try:
        rulings = {
            rubric.name: review.ask(rubric, f'grading against the rubric "{rubric.name}"')
            for rubric in rubrics
        }
    except _Unavailable as error:
        return error.result
    except _NoVerdict as error:
        review.finish()
        return context.result("reject", str(error))
    review.finish()
    grading = _combine(rulings)
    context.facts.append(grading)
    if grading.score.passed == grading.score.total:
        return context.result()
    score = f"{grading.score.passed}/{grading.score.total}"
    reason = f"the work was graded, and the verifier failed it ({score})"
    summary = "\n".join(ruling.summary for ruling in rulings.values() if not ruling.passes)
    return context.result("reject", reason, detail=summary)


def _combine(rulings: dict[str, ParsedVerdict]) -> Grading:
    passed = sum(ruling.passed for ruling in rulings.values())
    total = sum(ruling.total for ruling in rulings.values())
    text = "\n\n".join(f"# Rubric: {name}\n\n{ruling.text}" for name, ruling in rulings.items())
    unscorable = tuple(
        f"{name}: {ruling.unscorable}" for name, ruling in rulings.items() if ruling.unscorable
    )
    return Grading(Verdict(passed, total), text, unscorable)


class _Review:
    """This holds the material that the verifier is shown, and asks for verdicts on it."""

    def __init__(self, context: StepContext, checks: Sequence[str]) -> None:
        """The `checks` are run now, so that the verifier can be shown their output."""
        self._context = context
        self._tree = context.active.tree
        self._gates = ""
        if checks:
            output = output_of(context, checks)
            self._tree = capture_after_checks(context)
            self._gates = f"Treadle ran these on the work just now:\n\n{_fenced(output)}"
        elif output := context.active.gate_output:
            self._gates = f"An earlier version of this work failed a gate:\n\n{_fenced(output)}"
        # This snapshot has every file, whether or not it is part of the task's change.
        self._all_files = context.snapshots.capture(context.base, context.label, _no_path).tree
        self._task = self._describe_task()
        self._change = self._describe_change()

    def _describe_task(self) -> str:
        context, task = self._context, self._context.task
        criteria, instruction = prompts.bullets(task.acceptance), context.policy.prompt
        said = user_input.for_verifier(context.state, context.record)
        parts = (task.title, task.body, criteria, instruction, said)
        return _fenced("\n\n".join(part.strip() for part in parts if part.strip()))

    def _describe_change(self) -> str:
        context, paths = self._context, self._context.record.changed_files
        if not paths:
            return "No file was changed."
        if len(paths) <= MOST_PATHS:
            patch = context.inspector.patch(context.base.tree, self._tree)
            if len(patch) <= DIFF_LIMIT:
                return _fenced(patch)
        listed = "\n".join(str(context.root / path) for path in paths[:MOST_PATHS])
        text = (
            "The diff is too large to show. These files were added, changed or removed; read them. "
            f"`git diff {context.base.tree} {self._tree}` prints it.\n\n{_fenced(listed)}"
        )
        if len(paths) > MOST_PATHS:
            text += f"\n\nThere are {len(paths) - MOST_PATHS} more."
        return text

    def ask(self, rubric: Rubric, activity: str) -> ParsedVerdict:
        """Return the verifier's ruling. An unusable answer is asked for once more."""
        context, choice = self._context, self._context.active.agent
        assert choice is not None
        problem = ""
        for _ in range(2):
            context.show_activity(f"asking again, because {problem}" if problem else activity)
            prompt = self._prompt(rubric, problem)
            reply, written = self._call(choice, prompt)
            if reply.ending in ("halted", "unusable", "limited"):
                raise _Unavailable(result_of_failed_call(context, choice, reply))
            if written:
                problem = f"the verifier changed {written}"
            elif reply.ending != "answered":
                problem = f"no answer came ({one_line(reply.error)})"
            else:
                answer = reply.message.replace(prompt.strip(), "")
                try:
                    return verdict.parse(answer, rubric.criteria, self._untrusted_texts())
                except verdict.InvalidVerdict as error:
                    problem = str(error)
        raise _NoVerdict(f"the verifier gave no usable verdict, twice: {problem}")

    def finish(self) -> None:
        """Have the step's result point to the verifier's log, and to the files that it judged."""
        self._context.has_log, self._context.new_tree = True, self._tree

    def _prompt(self, rubric: Rubric, problem: str) -> str:
        return prompts.render(
            "verifier",
            rubric=rubric.text.strip(),
            task=self._task,
            change=self._change,
            gates=f"# Gate output\n\n{self._gates}\n\n" if self._gates else "",
            again=f"\nAn earlier answer could not be used, because {problem}." if problem else "",
        )

    def _call(self, choice: AgentChoice, prompt: str) -> tuple[Reply, str]:
        """Call the verifier and undo its writes. Return its reply, and words for what it wrote."""
        context = self._context
        label = f"{context.state.run_id}/verifier"
        with writes_undone(
            context.snapshots, context.shelves, context.base, label, tree=self._all_files
        ) as undone:
            reply = call_agent(context, choice, "verifier", prompt, read_only=True)
        context.note(*undone.notes)
        written = join_names(undone.paths)
        if written:
            context.note(
                f"the verifier changed {written}. That was undone, and is saved in {undone.shelf}."
            )
        elif undone.violations:
            written = "protected files"
        context.note(*(f"while the verifier ran, {violation}." for violation in undone.violations))
        return reply, written

    def _untrusted_texts(self) -> list[str]:
        """Return the texts in which the maker could have planted a verdict."""
        texts = [self._task, self._change, self._gates]
        for path in self._context.record.changed_files[:50]:
            if data := self._context.inspector.read(self._tree, path):
                texts.append(data[:200_000].decode(errors="replace"))
        return texts


def _no_path(path: str) -> bool:
    return False


def _fenced(text: str) -> str:
    fence = code_fence(text)
    return f"{fence}\n{text.rstrip()}\n{fence}"

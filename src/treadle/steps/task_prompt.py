"""This module words a backlog's task for the agent or the skill that is to work on it."""

from treadle import prompts
from treadle.core.text import join_names
from treadle.steps import user_input
from treadle.steps.background import background
from treadle.steps.commit import will_commit
from treadle.steps.commit_message import has_template
from treadle.steps.context import StepContext

_COMMIT = (
    "commit after completing this task. Treadle makes that commit once its checks pass, "
    "so leave your changes uncommitted."
)
_NO_COMMIT = "do not commit. Leave your changes in the working tree."
_NO_CRITERIA = "None are stated. Work them out from the task and from how the code behaves now."


def worker_prompt(context: StepContext) -> str:
    criteria = prompts.bullets(context.task.acceptance) or _NO_CRITERIA
    # A runner is not sent the prompt, so it need not wait for the context.
    policy = context.policy
    may_name_commit = will_commit(context) and not has_template(policy)
    return prompts.render(
        "worker",
        background="" if policy.runner else background(context, with_subjects=may_name_commit),
        source=context.state.source_name,
        location=context.task.location or "none",
        report_lines=prompts.render("report-lines"),
        sandbox=prompts.render("sandbox") if policy.sandbox else "",
        **_shared_fields(context, criteria),
    )


def skill_request(context: StepContext) -> str:
    """Return what a whole flow is asked for, which is the user's prompt or a backlog's task."""
    if not context.policy.managed:
        said = user_input.for_worker(context.state, context.record)
        return f"{context.task.body}\n\n{_earlier_failure(context)}{said}".strip()
    return prompts.render(
        "skill-task",
        background=background(context),
        location=context.task.location or context.state.source_name,
        **_shared_fields(context, prompts.bullets(context.task.acceptance)),
    )


def _shared_fields(context: StepContext, criteria: str) -> dict[str, str]:
    body = context.task.body.strip()
    if finished := prompts.bullets(context.task.finished_steps):
        body += f"\n\nThe backlog shows these steps as done already:\n{finished}"
    return {
        "id": context.task.id,
        "title": context.task.title,
        "body": f"{body}\n\n" if body else "",
        "acceptance": prompts.section("Acceptance criteria", criteria),
        "instruction": prompts.section("Instruction for every task", context.policy.prompt),
        "checks": prompts.section("Checks that must pass", _checks(context)),
        "notes": _earlier_lessons(context),
        "earlier": _earlier_failure(context),
        "said": user_input.for_worker(context.state, context.record),
        "commit_policy": _COMMIT if will_commit(context) else _NO_COMMIT,
    }


def _checks(context: StepContext) -> str:
    """Return the list of the task's checks, and what it is to know of those that may be red."""
    active, lines = context.active, [prompts.bullets(context.checks)]
    if not context.checks:
        return ""
    if active.writes_failing_tests and not active.is_last_task:
        lines.append(prompts.render("tests-first"))
    elif active.expected_failures:
        tests = [name for names in active.expected_failures.values() for name in names]
        lines.append(
            prompts.render(
                "tests-awaited-last" if active.is_last_task else "tests-awaited",
                tests=f" ({join_names(tests, 10)})" if tests else "",
            )
        )
    if set(active.red_gates) & set(context.checks):
        lines.append(prompts.render("red-gates"))
    return "\n\n".join(line.strip() for line in lines)


def _earlier_failure(context: StepContext) -> str:
    error, shelf = context.record.last_error, context.active.unapplied_work
    if shelf:
        return prompts.render(
            "retry-afresh",
            shelf=f"`git show {shelf}` prints that work." if shelf.startswith("refs/") else "",
            reason=f"\n\nIt had ended for this reason:\n\n{error}" if error else "",
        )
    return prompts.render("retry", reason=error) if error else ""


def _earlier_lessons(context: StepContext) -> str:
    root = context.services.root
    if not (root / ".loop/memory").is_dir():
        return ""
    from treadle.notebook import memory  # It loads a YAML parser, which most runs do not need.

    notes = memory.recall(root, context.task)
    return prompts.render("memory", notes=prompts.quoted(notes.strip())) if notes else ""

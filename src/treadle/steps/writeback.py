"""Telling the tracker how a task went. It is best effort: a failure here fails no task."""

import os
import re

from treadle.core.errors import TreadleError
from treadle.core.events import Result
from treadle.core.model import Task
from treadle.core.text import one_line, some, tail
from treadle.ports import BranchPush, Tracker
from treadle.steps.context import StepContext, slug
from treadle.system.process import shell, supervise


def announce(context: StepContext) -> None:
    """In a backlog's run, the report command also hears that a task has started."""
    policy = context.policy
    if policy.writeback != "none" and policy.report_command and not policy.item:
        try:
            _report(context, "started", policy.writeback, {})
        except TreadleError as error:
            context.note(f"report failed: {one_line(error.message)}")


def writeback(context: StepContext) -> Result:
    done: list[str] = []
    try:
        if context.active.ending == "completed":
            _tell_verified(context, done)
        else:
            note = one_line(context.active.record.last_error or "", 1000)
            mode = context.policy.writeback
            done.append(
                _tell(context, "escalated", mode, {"NOTE": note}, f"Not done: {_quoted(note)}")
            )
    except TreadleError as error:
        if context.services.stop_flag:
            return Result("halt")
        done.append(f"report failed: {one_line(error.message)}")
        context.note(done[-1])
    return context.result(writeback="; ".join(done))


def _tell_verified(context: StepContext, done: list[str]) -> None:
    record, mode = context.active.record, context.policy.writeback
    score = f"{record.verdict.passed}/{record.verdict.total}" if record.verdict else "ungraded"
    branch = (context.policy.trunk or context.base.ref).removeprefix("refs/heads/")
    facts = {"VERDICT": score, "COMMIT": record.commit or "", "BRANCH": branch}
    if mode == "draft-pr":
        try:
            facts |= _propose(context, score)
            done.append(f"draft pull request {facts['PR_URL']}")
        except TreadleError as error:
            mode = "comment"
            done.append(f"no pull request: {one_line(error.message)}")
            context.note(done[-1])
    done.append(_tell(context, "verified", mode, facts, _account(context, facts)))


def _account(context: StepContext, facts: dict[str, str]) -> str:
    gates = [f"- {_quoted(g.command)} exited {g.exit_code}" for g in context.active.record.gates]
    where = (
        f"in {facts['COMMIT']} on {_quoted(facts['BRANCH'])}" if facts["COMMIT"] else "uncommitted"
    )
    head = f"Done by Treadle, {where}. Verdict: {facts['VERDICT']}. {facts.get('PR_URL', '')}"
    return "\n".join([head.strip(), "", *gates]).strip()


def _quoted(text: str) -> str:
    """As code, in which a tracker links, closes and notifies nothing."""
    return f"`{one_line(text, 1000).replace('`', chr(39))}`"


def _tell(context: StepContext, event: str, mode: str, facts: dict[str, str], comment: str) -> str:
    if context.policy.report_command:
        _report(context, event, mode, facts)
        return "reported"
    if not _is_issue(context):
        raise TreadleError("there is no backlog.report command, and the task is no GitHub issue")
    context.services.tracker().comment(_item(context.task), context.services.secrets.mask(comment))
    return "commented"


def _is_issue(context: StepContext) -> bool:
    return context.state.source_name.startswith("github:") or context.policy.item.isdecimal()


def _item(task: Task) -> str:
    return task.id.removeprefix("#")


def _report(context: StepContext, event: str, mode: str, facts: dict[str, str]) -> None:
    ref = {} if context.policy.item else {"ITEM_REF": context.task.location}
    values = {"EVENT": event, "WRITEBACK": mode, **ref, **facts}
    _adapter(context, "backlog.report", context.policy.report_command, values)


def _adapter(context: StepContext, name: str, command: str, values: dict[str, str]) -> str:
    """Run one of `.loop/config.json`'s commands. It is given neither the title nor the body."""
    env: dict[str, str | None] = {
        key: None for key in (*os.environ, *context.services.env) if key.startswith("LOOP_")
    }
    env["TREADLE_TASK_TITLE"] = None
    values = {"ITEM_ID": _item(context.task), **values}
    env |= {f"LOOP_{key}": value.replace("\0", "") for key, value in values.items()}
    ended = supervise(shell(command), context.spec("gate", cwd=context.services.root), env=env)
    if ended.code or ended.cut:
        raise TreadleError(f"{name} ended with {ended.cut or ended.code}: {tail(ended.output, 2)}")
    return ended.stdout


def _branch(task_id: str) -> str:
    name = task_id.removeprefix("#")
    return f"loop/{name if re.fullmatch(r'[A-Za-z0-9]+([._-][0-9]+)*', name) else slug(name)}"


def _propose(context: StepContext, score: str) -> dict[str, str]:
    """Push the task's commit alone, on a branch of its own, and open a draft pull request."""
    policy, task, commit = context.policy, context.task, context.active.record.commit
    if not commit:
        raise TreadleError("the task made no commit")
    tracker: Tracker | None = None if policy.pr_command else context.services.tracker()
    base = policy.pr_base or (tracker.default_branch() if tracker else "")
    branch, remote = _branch(task.id), (tracker.remote if tracker else "") or "origin"
    parents = [_branch(name) for name in reversed(task.blocked_by)]
    offer = BranchPush(commit, context.active.record.changed_files, branch, remote, base, parents)
    base, commit = context.workspace.publish(offer, context.spec("gate"))
    if others := [name for name in parents if name != base]:
        context.note(f"{branch} stands on {base} alone, and may also need {some(others)}.")
    facts = {"BRANCH": branch, "BASE": base, "VERDICT": score}
    if tracker:
        closes = f"\n\nCloses #{_item(task)}" if _is_issue(context) else ""
        body = _account(context, {**facts, "COMMIT": commit}) + closes
        mask = context.services.secrets.mask
        url = tracker.open_draft_pr(branch, base, mask(one_line(task.title)), mask(body))
    else:
        url = tail(_adapter(context, "pr", policy.pr_command, facts), 1)
    return {**facts, "COMMIT": commit, "PR_URL": url}

"""Telling the tracker how a task went. It is best effort: a failure here fails no task."""

import os
import re

from treadle.core.errors import TreadleError
from treadle.core.events import Result
from treadle.core.model import Task
from treadle.core.text import one_line, some, tail
from treadle.ports import Offer, Tracker
from treadle.steps.context import Turn, slug
from treadle.system.process import shell, supervise


def announce(turn: Turn) -> None:
    """In a backlog's run, the report command also hears that a task has started."""
    policy = turn.policy
    if policy.writeback != "none" and policy.report_command and not policy.item:
        try:
            _report(turn, "started", policy.writeback, {})
        except TreadleError as error:
            turn.note(f"report failed: {one_line(error.message)}")


def writeback(turn: Turn) -> Result:
    done: list[str] = []
    try:
        if turn.flight.ending == "completed":
            _tell_verified(turn, done)
        else:
            note = one_line(turn.flight.record.last_error or "", 1000)
            mode = turn.policy.writeback
            done.append(
                _tell(turn, "escalated", mode, {"NOTE": note}, f"Not done: {_quoted(note)}")
            )
    except TreadleError as error:
        if turn.kit.halt:
            return Result("halt")
        done.append(f"report failed: {one_line(error.message)}")
        turn.note(done[-1])
    return turn.result(writeback="; ".join(done))


def _tell_verified(turn: Turn, done: list[str]) -> None:
    record, mode = turn.flight.record, turn.policy.writeback
    score = f"{record.verdict.passed}/{record.verdict.total}" if record.verdict else "ungraded"
    branch = (turn.policy.trunk or turn.base.ref).removeprefix("refs/heads/")
    facts = {"VERDICT": score, "COMMIT": record.commit or "", "BRANCH": branch}
    if mode == "draft-pr":
        try:
            facts |= _propose(turn, score)
            done.append(f"draft pull request {facts['PR_URL']}")
        except TreadleError as error:
            mode = "comment"
            done.append(f"no pull request: {one_line(error.message)}")
            turn.note(done[-1])
    done.append(_tell(turn, "verified", mode, facts, _account(turn, facts)))


def _account(turn: Turn, facts: dict[str, str]) -> str:
    gates = [f"- {_quoted(g.command)} exited {g.exit_code}" for g in turn.flight.record.gates]
    where = (
        f"in {facts['COMMIT']} on {_quoted(facts['BRANCH'])}" if facts["COMMIT"] else "uncommitted"
    )
    head = f"Done by Treadle, {where}. Verdict: {facts['VERDICT']}. {facts.get('PR_URL', '')}"
    return "\n".join([head.strip(), "", *gates]).strip()


def _quoted(text: str) -> str:
    """As code, in which a tracker links, closes and notifies nothing."""
    return f"`{one_line(text, 1000).replace('`', chr(39))}`"


def _tell(turn: Turn, event: str, mode: str, facts: dict[str, str], comment: str) -> str:
    if turn.policy.report_command:
        _report(turn, event, mode, facts)
        return "reported"
    if not _is_issue(turn):
        raise TreadleError("there is no backlog.report command, and the task is no GitHub issue")
    turn.kit.tracker().comment(_item(turn.task), turn.kit.secrets.mask(comment))
    return "commented"


def _is_issue(turn: Turn) -> bool:
    return turn.state.source_name.startswith("github:") or turn.policy.item.isdecimal()


def _item(task: Task) -> str:
    return task.id.removeprefix("#")


def _report(turn: Turn, event: str, mode: str, facts: dict[str, str]) -> None:
    ref = {} if turn.policy.item else {"ITEM_REF": turn.task.location}
    values = {"EVENT": event, "WRITEBACK": mode, **ref, **facts}
    _adapter(turn, "backlog.report", turn.policy.report_command, values)


def _adapter(turn: Turn, name: str, command: str, values: dict[str, str]) -> str:
    """Run one of `.loop/config.json`'s commands. It is given neither the title nor the body."""
    env: dict[str, str | None] = {
        key: None for key in (*os.environ, *turn.kit.env) if key.startswith("LOOP_")
    }
    env["TREADLE_TASK_TITLE"] = None
    values = {"ITEM_ID": _item(turn.task), **values}
    env |= {f"LOOP_{key}": value.replace("\0", "") for key, value in values.items()}
    ended = supervise(shell(command), turn.scope("gate", cwd=turn.kit.root), env=env)
    if ended.code or ended.cut:
        raise TreadleError(f"{name} ended with {ended.cut or ended.code}: {tail(ended.output, 2)}")
    return ended.stdout


def _branch(task_id: str) -> str:
    name = task_id.removeprefix("#")
    return f"loop/{name if re.fullmatch(r'[A-Za-z0-9]+([._-][0-9]+)*', name) else slug(name)}"


def _propose(turn: Turn, score: str) -> dict[str, str]:
    """Push the task's commit alone, on a branch of its own, and open a draft pull request."""
    policy, task, commit = turn.policy, turn.task, turn.flight.record.commit
    if not commit:
        raise TreadleError("the task made no commit")
    tracker: Tracker | None = None if policy.pr_command else turn.kit.tracker()
    base = policy.pr_base or (tracker.default_branch() if tracker else "")
    branch, remote = _branch(task.id), (tracker.remote if tracker else "") or "origin"
    parents = [_branch(name) for name in reversed(task.blocked_by)]
    offer = Offer(commit, turn.flight.record.changed_files, branch, remote, base, parents)
    base, commit = turn.workspace.publish(offer, turn.scope("gate"))
    if others := [name for name in parents if name != base]:
        turn.note(f"{branch} stands on {base} alone, and may also need {some(others)}.")
    facts = {"BRANCH": branch, "BASE": base, "VERDICT": score}
    if tracker:
        closes = f"\n\nCloses #{_item(task)}" if _is_issue(turn) else ""
        body = _account(turn, {**facts, "COMMIT": commit}) + closes
        mask = turn.kit.secrets.mask
        url = tracker.open_draft_pr(branch, base, mask(one_line(task.title)), mask(body))
    else:
        url = tail(_adapter(turn, "pr", policy.pr_command, facts), 1)
    return {**facts, "COMMIT": commit, "PR_URL": url}

"""`.skill-loop/sessions/<id>/`, where skill-loop's users look. It only mirrors the journal."""

import json
import os
import shutil
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from treadle.core import events
from treadle.core.errors import TreadleError
from treadle.core.profiles import PROFILES
from treadle.core.results import BranchTaken, Result, SkillOutput
from treadle.core.state import State
from treadle.core.text import printable
from treadle.ports import Observer
from treadle.runs import liveness
from treadle.store.journal import Run
from treadle.store.project import Project
from treadle.system.files import write_atomically

_LIVE = ("running", "scheduled")


def folder(project: Project, run_id: str) -> Path:
    return project.root / ".skill-loop" / "sessions" / run_id


def remove(project: Project, run: Run) -> None:
    shutil.rmtree(folder(project, run.id), ignore_errors=True)


def update_if_dead(project: Project, run: Run) -> None:
    """Bring the record up to date where the run's own process died before it could."""
    if not PROFILES[run.kind].skill_loop_session or liveness.is_alive(project, run):
        return
    with suppress(OSError, TreadleError):
        session, state = Session(project, run.id), project.journal.replay(run.id)
        if (was := session.read()) and was.get("status") != _status(state, alive=False):
            session.write(state, alive=False)


def record_failed_start(project: Project, run_id: str, why: str) -> None:
    """A start that was due could not be made."""
    with suppress(OSError, TreadleError):
        session = Session(project, run_id)
        session.log("stderr", f"Error: {why}")
        session.write(project.journal.replay(run_id), last_error=why)


def _status(state: State, *, alive: bool) -> str:
    if not state.closed or state.scheduled or not state.stop:
        return _LIVE[bool(state.scheduled)] if alive else "failed"
    if bool(state.unanswered()):
        return "blocked"
    if state.stop.status in ("done", "stopped"):
        return state.stop.status
    return "failed"


def _stamp(at: float | None) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if at else ""


class Session:
    def __init__(self, project: Project, run_id: str) -> None:
        self._project = project
        self._logs = project.home.run_folder(run_id)
        self.path = folder(project, run_id)

    def read(self) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            if isinstance(known := json.loads((self.path / "session.json").read_bytes()), dict):
                return known
        return {}

    def kept(self, name: str) -> str:
        """The text of a file that a step has left in the run's own folder."""
        with suppress(OSError):
            return (self._logs / name).read_text(encoding="utf-8", errors="replace")
        return ""

    def _make(self) -> None:
        """Before each write, as an agent may have cleaned the tree."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not (ignore := self.path.parent / ".gitignore").exists():
            ignore.write_text("*\n")
        self.path.mkdir(exist_ok=True, mode=0o700)

    def log(self, stream: str, *lines: str) -> None:
        self._make()
        with (self.path / f"{stream}.log").open("a", encoding="utf-8") as file:
            file.write("".join(f"{printable(line)}\n" for line in lines))

    def write(self, state: State, *, alive: bool = True, **news: object) -> None:
        self.log("stdout")
        self.log("stderr")
        record = self.read() | self._facts(state, _status(state, alive=alive)) | news
        record.setdefault("restart_count", 0)
        shown = {key: value for key, value in record.items() if value != ""}
        write_atomically(self.path / "session.json", json.dumps(shown, indent=2).encode() + b"\n")
        if state.stop and state.closed and not state.scheduled:
            write_atomically(self.path / "exit.code", b"%d\n" % state.stop.exit_code)
        else:
            (self.path / "exit.code").unlink(missing_ok=True)

    def _facts(self, state: State, status: str) -> dict[str, object]:
        root, script, live = self._project.root, state.flow.script, status in _LIVE
        assert script is not None
        facts: dict[str, object] = {
            "id": state.run_id,
            "skill": "orchestrator",
            "runtime": "skill-loop",
            "status": status,
            "workflow_name": script.name,
            "repo_root": str(root),
            "working_dir": str(root / state.policy.folder),
            "config_path": str(root / state.policy.flow),
            "command": ["treadle", "flow", str(root / state.policy.flow)],
            "stdout_path": str(self.path / "stdout.log"),
            "stderr_path": str(self.path / "stderr.log"),
            "exit_code_path": str(self.path / "exit.code"),
            "pid": os.getpid() if live else "",
            "started_at": _stamp(state.started_at),
            "last_output_at": _stamp(state.updated_at),
            "ended_at": "" if live else _stamp(state.updated_at),
            "idle_timeout_seconds": int(state.policy.idle_timeout),
            "max_restarts": script.max_restarts,
            "max_iterations": script.max_iterations,
            "schedule": script.schedule,
            "next_run": _stamp(state.scheduled) if live else "",
            **dict.fromkeys(("block_reason", "resume_skill", "resume_prompt"), ""),
        }
        if not live and state.closed and state.stop and state.stop.status != "stopped":
            facts["last_error"] = "" if status == "blocked" else state.stop.reason
        if status == "failed" and (not state.closed or state.scheduled):
            facts["last_error"] = f"Treadle died. To go on: treadle runs resume {state.run_id}"
        for active in state.active_tasks.values():
            if status == "blocked":
                facts["block_reason"] = active.skills.route_reason
                facts["resume_skill"] = state.flow.steps[active.step].skill
                facts["resume_prompt"] = self.kept(active.skills.handover)
        return facts


class Recorder(Observer):
    """A folder that cannot be written is no reason to end the run."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._session: Session | None = None
        self._notices: list[str] = []
        self._written = 0.0
        self._state: State | None = None

    def notice(self, text: str) -> None:
        self._notices.append(text)

    def activity(self, task_id: str, action: str) -> None:
        if self._session and self._state and time.monotonic() - self._written >= 5:
            self._written = time.monotonic()
            with suppress(OSError, TreadleError):
                self._session.write(self._state, last_output_at=_stamp(time.time()))

    def event(self, state: State, event: events.AnyEvent) -> None:
        self._state, self._session = state, Session(self._project, state.run_id)
        with suppress(OSError, TreadleError):
            if (news := self._tell(self._session, state, event)) is not None:
                self._session.write(state, alive=True, **news)
                self._written = time.monotonic()

    def _tell(
        self, session: Session, state: State, event: events.AnyEvent
    ) -> dict[str, Any] | None:
        """Logs the event. Returns what is new for session.json, if that is to be written."""
        match event:
            case events.Opened() | events.Scheduled():
                session.log("stderr", *self._notices)
                self._notices.clear()
                keeps_error = isinstance(event, events.Scheduled) or state.policy.schedule
                return {} if keeps_error else {"last_error": ""}
            case events.Started():
                active = state.active_tasks[event.task]
                if (step := state.flow.steps[event.step]).kind == "skill":
                    number = active.skills.iterations + 1
                    session.log("stdout", f"==> Running skill: {step.skill} (iteration {number})")
                    return {
                        "current_skill": step.skill,
                        "current_iteration": number,
                        "restart_count": active.skills.restarts,
                    }
            case events.Finished():
                return self._result(session, event.result)
            case events.Closed() if state.stop:
                if state.stop.status == "done":
                    session.log("stdout", "==> Loop finished.")
                elif (status := _status(state, alive=True)) == "failed":
                    session.log("stderr", f"Error: {state.stop.reason}")
                else:
                    session.log("stdout", f"==> Loop {status}: {state.stop.reason}")
                return {}
        return None

    def _result(self, session: Session, result: Result) -> dict[str, Any] | None:
        saved = result.find(SkillOutput)
        output = session.kept(saved.output) if saved else ""
        if output:
            session.log("stdout", output)
        if result.find(BranchTaken) and result.detail:
            session.log("stdout", f"==> Router selected: {result.detail}")
        if result.signal in ("idle", "crash", "limit"):
            session.log("stderr", *filter(None, (result.reason, result.detail)))
        return {"last_skill_output": output[-12_000:]} if output else None

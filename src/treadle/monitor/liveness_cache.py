"""The dashboard asks often whether a run is alive, and the answer may come from a server."""

import time

from treadle.runs import liveness
from treadle.runs.liveness import Liveness
from treadle.store.journal import Run
from treadle.store.project import Project

FRESH_SECONDS = 1.0


class LivenessCache:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._answers: dict[str, tuple[Run, float, Liveness]] = {}

    def check(self, run: Run) -> Liveness:
        """Reuse the last answer for a moment, unless the journal's entry of the run has changed."""
        if run.id in self._answers:
            asked_about, asked_at, answer = self._answers[run.id]
            if asked_about == run and time.monotonic() - asked_at < FRESH_SECONDS:
                return answer
        answer = liveness.check(self._project, run)
        self._answers[run.id] = (run, time.monotonic(), answer)
        return answer

    def forget(self, run_id: str) -> None:
        self._answers.pop(run_id, None)

"""Steps are run here one at a time, in this process, on a real repository."""

import pytest

from treadle.core import events, flow
from treadle.core.fold import apply
from treadle.core.machine import next_action
from treadle.core.model import Task
from treadle.core.policy import Policy
from treadle.core.state import State
from treadle.sources.given import Given
from treadle.steps.perform import perform
from treadle.steps.services import Services
from treadle.system.secrets import Secrets
from treadle.system.stop_flag import StopFlag
from treadle.wiring.agents import agents_for
from treadle.wiring.workspaces import git_workspace, protected_paths
from treadle.workspaces.git.repository import Repository
from treadle.workspaces.in_place.workspace import InPlace


class Stepper:
    """Takes task 1 through the standard flow. A shell command does the work."""

    def __init__(self, project, repo, runner, task, options):
        policy = Policy(**{"runner": runner, "commit": True, **options})
        self.state, self.task = State("run"), task
        self.services = Services(
            source=Given("tasks", (task,)),
            agents=agents_for(policy),
            workspace=git_workspace(InPlace(repo, protected_paths(policy))),
            root=project.root,
            issue_tracker=None,
            forge=None,
            logs=project.stage,
            stop_flag=StopFlag(),
            pid_file=project.stage / "pids",
            secrets=Secrets([("API_KEY", "sk-test-4f9Qz7Lm2Xc8Vb1Nn6Kp3Rt5")]),
        )
        self.record(events.Opened(policy, flow.standard(policy), "tasks"))
        self.record(events.Listed((task,)))
        self.record(events.Picked(task.id))

    def record(self, event):
        apply(self.state, event, 0)

    def until(self, step):
        """Perform the steps up to and including `step`, and return its result."""
        while True:
            started = next_action(self.state, 0)
            assert isinstance(started, events.Started), f"{step} was never reached"
            self.record(started)
            result = perform(self.services, self.state, self.task.id)
            self.record(events.Finished(self.task.id, result))
            if started.step == step:
                return result


@pytest.fixture
def stepper(project, monkeypatch):
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    project.commit({"old.txt": "old\n"})
    repo = Repository.find(project.root)

    def make(runner="echo new > new.txt", task=Task("1", "Add it"), **options):  # noqa: B008
        return Stepper(project, repo, runner, task, options)

    yield make
    repo.git.close()

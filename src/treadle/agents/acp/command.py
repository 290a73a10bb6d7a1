"""This module drives the agent that a user gives as `acp:COMMAND`."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence

from treadle.agents.acp.agent import AcpAgent
from treadle.agents.faults import Fault
from treadle.agents.streaming import StreamingAgent
from treadle.core.errors import TreadleError
from treadle.core.policy import ACP, AgentChoice
from treadle.ports import Call
from treadle.system.confinement import AgentAccess

_EXAMPLE = f'For example: --agent "{ACP}:goose acp"'
_LAUNCHERS = ("env", "npx", "bunx", "pnpx")
_OTHER_NAMES = {
    "claude-agent-acp": "claude",
    "@agentclientprotocol/claude-agent-acp": "claude",
    "codex-acp": "codex",
    "@agentclientprotocol/codex-acp": "codex",
    "opencode-ai": "opencode",
    "cursor-agent": "cursor",
    "@google/gemini-cli": "gemini",
    "@github/copilot": "copilot",
    "@qwen-code/qwen-code": "qwen",
}
"""These programs and npm packages use the login and the folders of an agent in the table."""


class CommandAgent(AcpAgent):
    """The command is split into words as a shell would split it, but no shell runs it."""

    login = "Log in with the agent's own CLI."
    selects_model = True

    def __init__(self, name: str, table: Iterable[StreamingAgent]) -> None:
        """If the command starts an agent of the `table`, what is known of that agent applies."""
        self.name = name
        words = _split(AgentChoice(name).command)
        self.program, self._arguments = os.path.expanduser(words[0]), words[1:]
        self._known = _agent_started_by(words, table)
        if self._known:
            self.login = self._known.login
        if isinstance(self._known, AcpAgent):
            self.transcript = self._known.transcript

    def arguments(self, call: Call, session: str) -> list[str]:
        return [*self._arguments, *call.args]

    def access(self, call: Call) -> AgentAccess:
        return self._known.access(call) if self._known else AgentAccess()

    def budget_warning(self, choice: AgentChoice) -> str:
        return f"--budget holds for {choice} only if it reports its cost, or its model and tokens."

    def explain(self, fault: Fault) -> str:
        remedy = {
            "model": "Name a model that the agent can use in its command, or in the task's field.",
            "setup": "Check that the command starts the agent's ACP server, "
            f"and check its settings and any --agent-arg {ACP}=ARG.",
        }.get(fault.kind)
        return f"{self.name}: {fault.cause}\n  {remedy}" if remedy else super().explain(fault)


def _split(command: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError as error:
        problem = f"the command of {ACP}:{command} cannot be read: {str(error).lower()}"
        raise TreadleError(problem, "Quote its words as you would for a shell.") from error
    if not (words and words[0]):
        raise TreadleError(f"{ACP} needs the command that starts the agent", _EXAMPLE)
    if _is_assignment(words[0]):
        problem = f"no shell runs the command of {ACP}:{command}, so it cannot set a variable"
        raise TreadleError(problem, f"Start it with env: {ACP}:env {command}")
    return words


def _is_assignment(word: str) -> bool:
    return bool(re.match(r"\w+=", word))


def _agent_started_by(
    words: Sequence[str], table: Iterable[StreamingAgent]
) -> StreamingAgent | None:
    for word in words:
        # A package keeps its scope and loses its version, and a program loses its folder.
        name = re.sub(r"(?<=.)@.*", "", word if word.startswith("@") else os.path.basename(word))
        if not (name in _LAUNCHERS or word.startswith("-") or _is_assignment(word)):
            matches = (a for a in table if name == a.program or _OTHER_NAMES.get(name) == a.name)
            return next(matches, None)
    return None

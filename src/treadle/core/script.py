"""A script is a user's graph of skills, in one form for every dialect that it can be written in."""

from msgspec import Struct

from treadle.core.policy import AgentChoice


class Branch(Struct, frozen=True, omit_defaults=True):
    """A branch is one way to go on after a skill."""

    to: str
    """This names the next skill. If it is empty, the flow ends."""
    id: str = ""
    """The router chooses the branch by this name."""
    when: str = ""
    """This marker in the agent's message selects the branch. Without one, it is the fallback."""
    criteria: str = ""
    """This says in words when the branch should be taken."""
    blocked: bool = False
    """A person must answer before `to` runs."""


class Runtime(Struct, frozen=True, omit_defaults=True):
    """This is an agent, with extra arguments for its command line."""

    agent: AgentChoice
    args: tuple[str, ...] = ()


class Skill(Struct, frozen=True, omit_defaults=True):
    name: str
    runtime: Runtime
    branches: tuple[Branch, ...] = ()
    """A skill without branches ends the flow."""
    text: str = ""
    """This holds the skill's instructions, if they were found."""
    path: str = ""
    """The instructions were read from this path, relative to the project's root."""
    command_in: str = "."
    """Under this folder, the agent's CLI takes `/name` for this skill. If empty, it never does.

    Elsewhere the CLI would take it for a command of its own, such as /review or /status.
    """


class Script(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    entry: str
    skills: dict[str, Skill]
    routed: bool = False
    """An agent, the router, chooses among a skill's branches, and markers are not used."""
    router: Runtime | None = None
    max_iterations: int = 100
    idle_timeout: float = 900
    max_restarts: int = 2
    schedule: str = ""

    def possible_branches(self, name: str) -> tuple[Branch, ...]:
        """Return the branches of a skill that can ever be taken.

        With markers, that excludes a branch after the fallback, and one that repeats a marker.
        """
        branches = self.skills[name].branches
        if self.routed:
            return branches
        first_by_marker: dict[str, Branch] = {}
        for branch in branches:
            first_by_marker.setdefault(branch.when, branch)
            if not branch.when:
                break
        return tuple(first_by_marker.values())

    def reachable(self) -> list[str]:
        """Return the skills that a run can reach, nearest first."""
        successors = {
            name: [branch.to for branch in self.possible_branches(name) if branch.to]
            for name in self.skills
        }
        return _breadth_first([self.entry], successors)

    def endless(self) -> list[str]:
        """Return the skills that a run can reach, and from which it can never reach an end."""
        # The empty name stands for the end of the flow.
        predecessors: dict[str, list[str]] = {name: [] for name in ("", *self.skills)}
        for name in self.skills:
            targets = [branch.to for branch in self.possible_branches(name)] or [""]
            for target in targets:
                predecessors[target].append(name)
        can_end = set(_breadth_first(predecessors[""], predecessors))
        return [name for name in self.reachable() if name not in can_end]


def _breadth_first(start: list[str], edges: dict[str, list[str]]) -> list[str]:
    order = list(dict.fromkeys(start))
    seen = set(order)
    for name in order:  # The list grows while it is read.
        for neighbour in edges[name]:
            if neighbour not in seen:
                seen.add(neighbour)
                order.append(neighbour)
    return order


def select_branch(branches: tuple[Branch, ...], message: str) -> int | None:
    """Return the index of the branch that the message selects, or None if it selects none.

    A marker on a line of its own outranks one in a sentence, which outranks the fallback.
    """
    fallback = next((index for index, branch in enumerate(branches) if not branch.when), None)
    mentioned = [
        index for index, branch in enumerate(branches[:fallback]) if branch.when in message
    ]
    lines = {form for line in message.splitlines() for form in (line.strip(), line.strip(" \t*_`"))}
    for index in mentioned:
        if branches[index].when.strip() in lines:
            return index
    return mentioned[0] if mentioned else fallback

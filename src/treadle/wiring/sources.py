"""This module opens the source that a policy names, and finds where write-back goes."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from treadle.core.policy import Policy
from treadle.ports import Forge, IssueTracker, Source
from treadle.sources import open_source
from treadle.sources.given import Given
from treadle.sources.trackers import Setting, is_tracker, open_tracker
from treadle.system.stop_flag import StopFlag

if TYPE_CHECKING:
    from treadle.sources.trackers.github.source import GitHub


def source_for(root: Path, policy: Policy, stop_flag: StopFlag | None = None) -> Source:
    if policy.tasks is not None:
        return Given(policy.source, policy.tasks)
    if is_tracker(policy.source):
        return open_tracker(
            policy.source,
            root,
            only=policy.only,
            labels=policy.labels,
            stop_flag=stop_flag,
            recalled=policy.recalled,
        )
    return open_source(policy.source, root, root, policy.unit)


def write_back_targets(
    root: Path, policy: Policy, source: Source, stop_flag: StopFlag
) -> tuple[Callable[[], IssueTracker] | None, Callable[[], Forge]]:
    """Return functions that connect to the run's issue tracker, if it has one, and to its forge.

    The source serves as either if it can. Otherwise the GitHub repository that the remotes name is
    the forge, and it is also the tracker of a single task that was given an issue's number.
    """

    @cache
    def github() -> "GitHub":
        from treadle.sources.trackers.github.source import connect  # Few runs need it.

        return connect("", Setting(root, (), (), stop_flag))

    def forge() -> Forge:
        return source if isinstance(source, Forge) else github()

    if isinstance(source, IssueTracker):
        return lambda: source, forge
    if policy.item.isdecimal():
        return github, forge
    return None, forge

"""The dashboard shows and accepts the same commits as `treadle review`, and shares its marks."""

from collections import defaultdict

from treadle.commands.actions.common import Body, Outdated, Reply, project_and_run
from treadle.commands.review import Entry, Review
from treadle.store.project import Project


class Accept(Body):
    commits: frozenset[str]
    """Commits are named, and not their task, so that no correction is accepted unseen."""


def _commits(review: Review, source: str) -> dict[str, Entry]:
    return {
        entry.item.task.commit: entry
        for entry in review.entries
        if entry.item.kind == "commit" and entry.item.source == source and entry.item.task.commit
    }


def unreviewed(project: Project, run_id: str) -> Reply:
    """Return the commits of the run's backlog that wait for a review, by their task's id."""
    project, run = project_and_run(project, run_id)
    tasks = defaultdict(list)
    if project.in_git:
        for commit, entry in _commits(Review(project), run.source).items():
            tasks[entry.item.task.id].append(commit)
    return {"tasks": tasks}


def accept(project: Project, run_id: str, given: Accept) -> Reply:
    project, run = project_and_run(project, run_id)
    review = Review(project)
    waiting = _commits(review, run.source)
    if not given.commits <= waiting.keys():
        raise Outdated("that commit no longer waits for a review", "Look at the task again.")
    review.begin()
    for commit in given.commits:
        review.accept(waiting[commit])
    return {}

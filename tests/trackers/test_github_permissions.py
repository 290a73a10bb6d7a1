"""Authors whom a token sees as outsiders, and GitHub's own words for a failure."""

import os
from unittest import mock

import pytest

from treadle.core.errors import TreadleError
from treadle.sources.trackers import open_tracker


@pytest.fixture
def source(project, hub):
    with mock.patch.dict(os.environ, project.env, clear=True):
        yield open_tracker("github:", project.root)


def plan(project, *args):
    return project.treadle("plan", "github:", "--json", *args)


def asked(hub):
    return [r.path.split("/")[-2] for r in hub.requests if r.path.endswith("/permission")]


def test_whoever_may_write_is_an_insider_and_is_asked_about_once(source, hub):
    hub.permissions = {"ann": "write", "bo": "admin", "cy": "read", "di": "none"}
    for login in ("ann", "ann", "bo", "cy", "di", "renovate[bot]"):
        hub.issue("Work", "Do it", author="CONTRIBUTOR", login=login)
    hub.issue("Work", "Do it", author="MEMBER", login="ed")
    source.read()
    backlog = source.read()
    assert [task.id for task in backlog.tasks if task.status == "open"] == ["1", "2", "3", "7"]
    assert (len(asked(hub)), "ed" in asked(hub), backlog.warnings) == (5, False, ())


def test_with_a_label_a_private_members_children_are_worked_instead_of_their_parents(project, hub):
    hub.permissions = {"none": "write"}
    for body in ("- [ ] #2", "Do it", "The design", "Parent: #3"):
        hub.issue("Work", body, author="NONE", labels=["ready"])
    assert plan(project, "--label", "ready").report["order"] == ["2", "4"]


def test_a_refusal_to_tell_trusts_nobody_and_is_reported(project, hub):
    hub.permissions = {"ann": "write", "bo": "write"}
    hub.fail(403, path="permission", message="Resource not accessible by integration")
    hub.issue("Parent", "- [ ] #2", author="NONE", login="ann", labels=["ready"])
    hub.issue("Child", "Do it", author="NONE", login="bo", labels=["ready"])
    hub.issue("The owner's", "Do it")
    done = plan(project)
    assert (done.report["order"], len(asked(hub))) == (["3"], 1)
    assert "not accessible by integration" in done.report["warnings"][0]
    assert "does not tell" in done.task("2")["reason"]
    assert plan(project, "--label", "ready").report["order"] == ["2"]


def test_a_passing_failure_to_tell_fails_the_reading_and_is_not_remembered(source, hub):
    hub.permissions = {"none": "write"}
    hub.issue("Work", "Do it", author="NONE")
    hub.fail(502, times=1, path="permission")
    with pytest.raises(TreadleError, match="502"):
        source.read()
    assert source.read().tasks[0].status == "open"


@pytest.mark.parametrize(
    ("status", "errors", "detail"),
    [
        (422, [{"code": "custom", "message": "No commits between a and b"}], "No commits between"),
        (422, [{"resource": "PullRequest", "field": "base", "code": "invalid"}], "base invalid"),
        (400, ["one", "two", "three", "four"], "one; two; three; four"),
        (409, None, "(HTTP 409)"),
        (503, [{"message": "Read-only for now"}], "Read-only for now"),
    ],
)
def test_an_error_is_told_in_githubs_words(source, hub, status, errors, detail):
    hub.fail(status, method="POST", message="It will not do", errors=errors)
    with pytest.raises(TreadleError) as caught:
        source.open_draft_pr("work", "main", "Add a", "")
    said = str(caught.value)
    assert ("It will not do" in said, detail in said, "network" in said) == (True, True, False)

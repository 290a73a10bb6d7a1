import json

import pytest

from tests.support.github import GitHub

RECORD = 'env | grep -e ^LOOP_ -e "Add " | sort > "$STAGE/$LOOP_EVENT.$LOOP_ITEM_ID"'


def heard(project, name):
    return dict(line.split("=", 1) for line in (project.stage / name).read_text().splitlines())


@pytest.fixture
def remote(project):
    """Call it once there is a commit: a bare repository that has `main` as it is then."""

    def make():
        path = str(project.stage / "remote.git")
        project.git("clone", "-q", "--bare", ".", path)
        return path

    return make


@pytest.mark.parametrize(("text", "item"), [("#12 Add it", "12"), ("ABC-123 Add it", "ABC-123")])
def test_a_leading_item_is_reported_once_with_exactly_the_documented_variables(
    project, loop, text, item
):
    loop(backlog={"report": RECORD})
    assert project.treadle("task", text, env={"LOOP_STRAY": "1"}).code == 0
    assert project.subjects() == ["Add it"]
    assert [path.name for path in project.stage.glob(f"*.{item}")] == [f"verified.{item}"]
    assert heard(project, f"verified.{item}") == {
        "LOOP_ITEM_ID": item,
        "LOOP_EVENT": "verified",
        "LOOP_WRITEBACK": "comment",
        "LOOP_VERDICT": "2/2",
        "LOOP_COMMIT": project.git("rev-parse", "HEAD"),
        "LOOP_BRANCH": "main",
    }


def test_no_item_means_no_write_back_and_a_failing_one_fails_no_task(project, loop):
    loop(backlog={"report": 'touch "$STAGE/told"; exit 2', "writeback": "comment"})
    assert project.treadle("task", "Add it").code == 0
    assert not (project.stage / "told").exists()
    done = project.treadle("task", "--item", "7", "--json", "Add more")
    assert (done.code, "report failed" in done.task("7")["writeback"]) == (0, True)


@pytest.mark.parametrize("text", ["#12 Add it", "ABC-123 Add it"])
def test_write_back_is_skipped_if_there_is_nowhere_to_report(project, loop, text):
    loop()
    done = project.treadle("task", "--json", text)
    assert done.report["tasks"][0]["writeback"].startswith("skipped, because no backlog.report")
    assert (done.code, done.gaps) == (0, "")


def test_a_batch_reports_started_and_escalated(project, loop):
    items = json.dumps([{"id": "5", "title": "Add it", "ref": "the-ref"}])
    project.write(project.stage / "items", items)
    backlog = {"source": "command", "list": 'cat "$STAGE/items"', "report": RECORD}
    loop(maxRetries=0, backlog=backlog | {"writeback": "comment"})
    project.agent("verdict pass fail", role="verifier")
    assert project.treadle("run", "--commit").code == 1
    common = {"LOOP_ITEM_ID": "5", "LOOP_WRITEBACK": "comment", "LOOP_ITEM_REF": "the-ref"}
    assert heard(project, "started.5") == common | {"LOOP_EVENT": "started"}
    escalated = heard(project, "escalated.5")
    assert "lacking" in escalated.pop("LOOP_NOTE")
    assert escalated == common | {"LOOP_EVENT": "escalated"}


def test_draft_prs_push_only_each_tasks_own_commit(project, loop, remote):
    loop(
        pr='echo "https://example.invalid/$LOOP_BRANCH/onto/$LOOP_BASE"', backlog={"report": RECORD}
    )
    bare, start = remote(), project.git("rev-parse", "HEAD")
    project.git("remote", "add", "origin", bare)
    project.commit({"unpushed": "private\n"}, "Mine")
    project.write("dirty", "private\n")
    assert project.run("--writeback", "draft-pr", "--mark").code == 0
    assert heard(project, "verified.2")["LOOP_COMMIT"] == project.git("rev-parse", "loop/2")
    refs = project.git("-C", bare, "for-each-ref", "--format=%(refname)").split()
    assert refs == ["refs/heads/loop/1", "refs/heads/loop/2", "refs/heads/main"]
    assert project.git("-C", bare, "rev-parse", "main") == start
    assert project.git("-C", bare, "log", "--format=%s", "main..loop/2") == "Add b\nAdd a"
    assert project.git("-C", bare, "diff", "--name-only", "main", "loop/2") == "work.txt"
    assert heard(project, "verified.2")["LOOP_PR_URL"].endswith("/loop/2/onto/loop/1")


def test_github_gets_a_comment_and_a_draft_pull_request_through_gh(project, loop, remote):
    loop()
    bare = remote()
    with GitHub() as hub:
        hub.attach(project)
        hub.issue("Add a")
        project.git("config", "remote.origin.pushurl", bare)
        done = project.run("--writeback", "draft-pr", source="github:")
        assert (done.code, len(hub.comments), len(hub.pulls)) == (0, 1, 1), done.gaps
        assert project.git("-C", bare, "log", "--format=%s", "main..loop/1") == "Add a"
        assert (project.treadle("task", "#1 Add more").code, len(hub.comments)) == (0, 2)


def test_an_interrupted_report_is_sent_on_resume(project, loop):
    loop(backlog={"report": f'mkdir "$STAGE/once" && kill $PPID && sleep 60; {RECORD}'})
    assert project.treadle("task", "#3 Add it").code == 143
    assert (project.treadle("task", "#3 Add it").code, project.subjects()) == (0, ["Add it"])
    assert heard(project, "verified.3")["LOOP_VERDICT"] == "2/2"

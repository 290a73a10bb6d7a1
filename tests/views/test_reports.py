import io
import json
import shlex
import sys

import pytest
from markdown_it import MarkdownIt

from treadle.core.records import GateResult, RunReport, TaskReport
from treadle.views import show_report
from treadle.views.formatting import remedies

NASTY = "a | b \\| `c` ``` <img src=x> @octocat fixes #12 [x](http://x.test) **b** \x1b[2J\n# h"


def report(*tasks, gaps=(), status="incomplete", resumes_at=None):
    return RunReport("r1", status, None, None, gaps, tasks, "TODO.md", 1, 0, 61, resumes_at, "run")


@pytest.fixture
def shown(capsys):
    def show(report, style):
        show_report(report, style)
        return capsys.readouterr().out

    return show


def test_text_names_each_outcome_with_its_reason_commit_and_way_on(shown):
    others = ("blocked", "skipped", "waiting", "held")
    text = shown(
        report(
            TaskReport("1", "One", "completed", commit="abcdef012345", attempts=1),
            TaskReport("2", "Two", "failed", "red \x1b[2Jgate", shelf="refs/treadle/x"),
            *(TaskReport(outcome, "T", outcome, f"why {outcome}") for outcome in others),
            gaps=("No gate is configured",),
        ),
        "text",
    )
    wanted = ("abcdef0", "red gate", "treadle retry --keep 2", "No gate is configured", "1m 01s")
    for part in (*wanted, *(f"why {outcome}" for outcome in others)):
        assert part in text
    assert "$" not in text


def test_text_of_thousands_of_tasks_stays_short_and_keeps_the_failure(shown):
    old = [TaskReport(f"o{n}", "Old", "completed", earlier=True) for n in range(1000)]
    new = [TaskReport(f"n{n}", "New", "completed", attempts=1) for n in range(1000)]
    text = shown(report(*old, *new, TaskReport("bad", "Bad", "failed", "it broke")), "text")
    assert len(text.splitlines()) < 80
    assert "1000 tasks before this run" in text
    assert "950 more" in text
    assert "it broke" in text


def test_markdown_keeps_its_shape_whatever_the_tasks_hold(shown):
    task = TaskReport(
        "a|`b",
        NASTY,
        "failed",
        NASTY,
        attempts=2,
        changed_files=(NASTY,),
        gates=(GateResult("a | b `c`", 1),),
        last_error=f"```\n{NASTY}\n````",
        log="/logs/a.log",
    )
    text = shown(report(task, gaps=(NASTY, "1. one", "# two")), "markdown")
    tokens = MarkdownIt("commonmark").enable("table").parse(text)
    kinds = [token.type for token in tokens]
    inline = [child for token in tokens for child in token.children or ()]
    cells = [tokens[n + 1] for n, kind in enumerate(kinds) if kind == "td_open"]
    assert [cell.content for cell in cells[-3:]] == ["2", "0.0s", "unknown"]
    assert cells[4].children[0].content == "a | b `c`"
    assert (kinds.count("heading_open"), kinds.count("fence")) == (3, 2)
    assert not {"html_block", "ordered_list_open"} & set(kinds)
    assert not {"html_inline", "link_open", "image"} & {child.type for child in inline}
    prose = "".join(child.content for child in inline if child.type == "text")
    assert not any(live in prose for live in ("@octocat", "#12", "http://"))
    assert "<img src=x> @octocat fixes #12" in prose.replace("\u200b", "")
    assert "\x1b" not in text
    assert "/logs/a.log" in text


def test_commands_quote_the_id_and_keep_it_from_being_an_option():
    task = TaskReport("-x; it's", "T", "failed", shelf="refs/treadle/r/x")
    assert [shlex.split(command) for command, _ in remedies(task, report(task))] == [
        ["treadle", "retry", "--", "-x; it's"],
        ["treadle", "retry", "--keep", "--", "-x; it's"],
        ["git", "cherry-pick", "-n", "refs/treadle/r/x"],
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "ascii", "latin-1"])
def test_json_survives_undecodable_names_in_any_encoding(monkeypatch, encoding):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr(sys, "stdout", stream)
    show_report(report(TaskReport("1", "Añadir ✓", changed_files=("caf\udce9",))), "json")
    [task] = json.loads(stream.buffer.getvalue())["tasks"]
    assert (task["title"], task["changed_files"]) == ("Añadir ✓", ["caf\ufffd"])

"""A small backlog in each format, with any titles and statuses."""

from typing import NamedTuple


class Sample(NamedTuple):
    format: str
    file: str
    frame: str
    """The file, with @ for its tasks."""
    task: str
    """With NUM, TITLE and STATUS."""
    statuses: tuple[str, ...]
    """Open, done, then any others."""
    between: str = ""
    two_states: bool = False

    def __str__(self):
        return f"{self.format}-{self.file}"

    def text(self, rows):
        """`rows` are titles, each with an index into `statuses`."""
        tasks = (
            self.task.replace("STATUS", self.statuses[status % len(self.statuses)])
            .replace("NUM", str(number))
            .replace("TITLE", title.strip())
            for number, (title, status) in enumerate(rows, 1)
        )
        return self.frame.replace("@", self.between.join(tasks))


CURSOR = Sample(
    "cursor-plan",
    "a.plan.md",
    "---\nname: é\ntodos:\n@isProject: false\n---\n# Plan\n\n- [ ] Step: one\n",
    "  - id: tNUM\n    content: TITLE\n    status: STATUS\n",
    ("pending", "completed", "in_progress", "cancelled"),
)
TRELLO = Sample(
    "trello",
    "board.json",
    '{"cards": [@], "lists": [{"id": "a", "name": "To Do"}, {"id": "b", "name": "Doing"},'
    ' {"id": "c", "name": "Done"}, {"id": "dd", "name": "Icebox"}]}',
    '{"id": "fNUM", "idShort": NUM, "name": "TITLE", "idList": "STATUS", "pos": NUM}',
    ("a", "c", "b", "dd"),
    ", ",
)
# Its tasks are titled by their keys, so it is not among the samples.
SPRINT_STATUS = Sample(
    "bmad",
    "sprint-status.yaml",
    "# é\ndevelopment_status:\n  epic-1: backlog\n@  epic-1-retrospective: optional\n",
    "  1-NUM-a: STATUS # TITLE\n",
    ("backlog", "done", "review", "'in-progress'", "drafted"),
)
SAMPLES = [
    CURSOR,
    TRELLO,
    Sample(
        "org",
        "a.org",
        "#+TODO: TODO DOING WAIT | DONE\n* Work\n@",
        "** STATUS [#A] TITLE :a:\n   :LOGBOOK:\n   :END:\n   - [ ] é\n",
        ("TODO", "DONE", "WAIT", "DOING"),
    ),
    Sample("org", "b.org", "#+TITLE: é\n* Work\n@", "- [STATUS] TITLE\n", (" ", "X", "-")),
    Sample("spec-kit", "tasks.md", "## Phase 1\n@", "- [STATUS] T00NUM [P] TITLE\n", (" ", "X")),
    Sample(
        "kiro", "tasks.md", "@", "- [STATUS] NUM. TITLE\n  - _Requirements: 1_\n", (" ", "x", "-")
    ),
    Sample("openspec", "tasks.md", "## 1. Core\n@", "- [STATUS] 1.NUM TITLE\n", (" ", "x")),
    Sample("headings", "TASKS.md", "# Q\n@", "## [STATUS] NUM — TITLE\nText\n", (" ", "x", "~")),
    Sample("headings", "a.md", "@", "## Task NUM: TITLE\n**Status:** STATUS\n", ("Todo", "Done")),
    Sample(
        "ralph",
        "prd.json",
        '{\n  "name": "é",\n  "userStories": [@\n  ]\n}\n',
        '\n    {\n      "id": "US-NUM",\n      "title": "TITLE"STATUS\n    }',
        (',\n      "passes": false', ',\n      "passes": true', ""),
        ",",
        two_states=True,
    ),
    Sample(
        "task-master",
        "tasks.json",
        '{"master": {"tasks": [@]}, "other": {"tasks": [{"id": 1, "title": "No"}]}}',
        '{"id": NUM, "title": "TITLE", "status": "STATUS", "dependencies": []}',
        ("pending", "done", "deferred", "in-progress"),
        ", ",
    ),
    Sample(
        "beads",
        "issues.jsonl",
        "@",
        '{"id":"a-NUM","title":"TITLE","status":"STATUS","issue_type":"task"}\n',
        ("open", "closed", "pinned", "in_progress"),
    ),
    Sample(
        "json",
        "a.json",
        "[@]",
        '{"title": "TITLE"STATUS}',
        (', "status": "todo"', ', "status": "DONE"', "", ', "status": null'),
        ",",
    ),
    Sample("json", "b.json", '{"todo": [@]}', '"TITLESTATUS"', ("", " (done)"), ", "),
    Sample(
        "jsonl",
        "a.jsonl",
        "@",
        '{"name": "TITLE", STATUS}\n',
        (
            '"state": "new", "done": 0',
            '"state": "closed", "done": 1',
            '"state": "blocked", "done": 0',
        ),
    ),
    Sample(
        "yaml",
        "a.yaml",
        "# é\ntasks:\n@",
        "  - id: NUM\n    title: TITLE\nSTATUS    notes: |\n      - [ ] é\n",
        ("    status: todo # a\n", "    status: 'done'\n", "", "    status:\n"),
    ),
    Sample("yaml", "b.yml", "@", "- {title: TITLE, completed: STATUS}\n", ("no", "yes"), "", True),
    Sample(
        "csv", "a.csv", "ID,Title,Status\n@", 'NUM,"TITLE"STATUS\n', (",Open", ',"Done"', ",", "")
    ),
    Sample("csv", "b.csv", "Done;Task\n@", "STATUS;TITLE\n", ("FALSE", "TRUE", ""), "", True),
    Sample(
        "table", "a.md", "| Task | Status |\n|---|---|\n@", "| TITLE | STATUS |\n", ("todo", "done")
    ),
    Sample("text", "todo.txt", "@", "TITLESTATUS\n", ("", " (done)", " [blocked]", " - Done")),
    Sample("text", "a.txt", "Shop\n\n@", "* STATUSTITLE\n  é\n", ("", "DONE: ", "x 2026-01-02 ")),
]

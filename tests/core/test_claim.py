import pytest

from treadle import prompts
from treadle.core.claim import admits_unverified, merge, parse
from treadle.core.results import Claim


@pytest.mark.parametrize(
    ("message", "status"),
    [
        ("status: completed", "completed"),
        ("- **Status:** Completed.", "completed"),
        ("**STATUS**: `blocked` - no key", "blocked"),
        ("1. status: failed", "failed"),
        ("### Status: ✅ completed", "completed"),
        ("status: completed\r\nsummary: x\r\n", "completed"),
        ("status: completed\nOn second thought:\nstatus: failed", "failed"),
        ("status: completed | blocked | failed", None),
        ("status: completed, blocked, or failed", None),
        ("status: completed | blocked | failed | partial", None),
        ("**Status:** Partial - the parser is left", "partial"),
        ("status: partially completed", None),
        ("status: completed (partial)", None),
        ("status: not completed", None),
        ("status: completedish", None),
        ("I would write status: completed if I could", None),
        ("> status: completed", None),
        ("", None),
        ("status: completed partially", None),
        ("status: completed (2 of 5 parts)", None),
        ("status: completed?", None),
        ("status: blocked\nThe page should say\nstatus: completed", None),
        ("The file holds:\n```\nstatus: completed\n```\nI could not go on.", None),
        ("status: failed\n```yaml\nstatus: completed\n```", "failed"),
        ("status: completed\n```yaml\nstatus: failed\n```", "completed"),
        ("My report:\n```\nstatus: completed\nsummary: x\n```\n", "completed"),
    ],
)
def test_only_a_status_line_counts(message, status):
    assert parse(message).status == status


def test_a_status_inside_the_echoed_prompt_does_not_count():
    prompt = "Make the page say\nstatus: completed\nwhen it is."
    assert parse(f"You asked: {prompt}", prompt).status is None


def test_fields_may_span_lines_and_none_is_nothing():
    statement = parse(
        "status: completed\nsummary: One\ntwo\n**Verification:** pytest\nFollow-up: none"
    )
    assert (statement.claim.summary, statement.claim.verification) == ("One\ntwo", "pytest")
    assert statement.claim.follow_up == ""


@pytest.mark.parametrize(
    "bullet",
    [
        "- status: failed is stored",
        "* `status: blocked` now shows a banner",
        "  - **status: failed** triggers a retry",
        "1. `status: failed` for jobs that crash",
        "- status: done is the new default",
    ],
)
def test_a_status_that_the_summary_mentions_is_part_of_the_summary(bullet):
    statement = parse(
        f"status: completed\nsummary: Added jobs.\n{bullet}\n- More\nverification: pytest"
    )
    assert (statement.status, statement.claim.summary) == (
        "completed",
        f"Added jobs.\n{bullet}\n- More",
    )


@pytest.mark.parametrize(
    "message",
    [
        "status: complete\nsummary: x",
        "Here is my report:\n\n**Status:** Done ✅\n**Summary:** x",
        "All in.\n\nStatus: done\nSummary: x\nVerification: pytest\n\nIt is ready to use.",
        "# Report\n## Status\nDone\n## Summary\nx\n## Follow-up\nnone\n## Notes\nIt was easy.",
        "## Status\nCompleted\n\nx\n\n## Verification\npytest",
        "status: completed\nsummary: x\n\nLet me know if you'd like changes!",
        "## Status\n\nCompleted\n\n## Summary\n\nx",
        "## Summary\nx\n\n### **Status**\n✅ Done.\n\nLet me know if you need anything else!",
        "**Status**\ncomplete\n**Summary**\nx",
        "Status:\ncompleted\nSummary:\nx",
        "| Field | Value |\n|---|---|\n| **Status** | completed |\n| Summary | x |",
        "| Status | Done |\n|:--|:--|\n| Summary | x |",
        "| Task | Status | Summary |\n| --- | --- | --- |\n| 1 | `completed` | x |\n\nThanks!",
    ],
)
def test_a_report_may_use_other_words_headings_or_a_table(message):
    statement = parse(message)
    assert (statement.status, statement.claim.summary) == ("completed", "x")


@pytest.mark.parametrize(
    ("message", "status"),
    [
        ("## Status\nBlocked: no key", "blocked"),
        ("| Status | failed |\n| Summary | x |", "failed"),
        ("status: failed\nsummary:\n- status: completed is stored", "failed"),
        ("status: blocked\nsummary: The file has\n  status: done", "blocked"),
        ("status: done\nOn second thought:\nstatus: failed", "failed"),
        ("- status: completed\n- summary: x\n- status: failed", "failed"),
        ("status: completed\nsummary: x\n- status: failed because the tests are red", None),
        ("status: completed\nverification:\n- pytest\n- status: failed", None),
        ("status: completed\nsummary: x\n## Status\nFailed", None),
        ("summary:\n- status: completed is stored", None),
        ("summary: I set its front matter to\n  status: done", None),
        ("summary: The docs now have\n| Status | Done |", None),
        ("I gave up. The issue's file says:\n```\nstatus: done\n```", None),
        ("The file has\nstatus: done\nI couldn't go on.", None),
        ("status: done reading the code", None),
        ("status: complete failure", None),
        ("status: done, but the tests are red", None),
        ("status: done. Two tests fail", None),
        ("status: done (3 of 5)", None),
        ("status: done?", None),
        ("status: done | in progress", None),
        ("status: not done", None),
        ("status: incomplete", None),
        ("status: partial\nstatus: done", "partial"),
        ("## Status\n- [ ] Done", None),
        ("## Status\n- Done: the parser\n- Open: the tests", None),
        ("## Status\nCompleted the first half", None),
        ("## Status\nCompleted\n\nHowever, nothing builds.", None),
        ("## Status\ncompleted | blocked | failed", None),
        ("> ## Status\n> Completed", None),
        ("| Task | Status |\n|---|---|\n| a | done |\n| b | failed |", None),
        ("| Check | Status |\n|---|---|\n| lint | done |", None),
        ("| Status | Done | Open |\n|---|---|---|\n| Tasks | 1 | 4 |", None),
        ("```\n## Status\nDone\n```\nThat is the page, which I have to fix.", None),
    ],
)
def test_no_other_wording_or_layout_gives_a_false_done(message, status):
    assert parse(message).status == status


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("none\n\nLet me know if you need anything else!", ""),
        ("None. Happy to help further.", ""),
        ("None needed.\n\nIf you have any questions, just let me know! 🎉", ""),
        ("none\n\nIs there anything else you need?", ""),
        ("\n\nHope this helps!", ""),
        ("none\n\nThe exporter is a stub.", "none\n\nThe exporter is a stub."),
        ("none\n\nThe key must be rotated.", "none\n\nThe key must be rotated."),
        (
            "Rotate the key.\n\n---\nFeel free to ask if you have questions. Thanks!",
            "Rotate the key.",
        ),
    ],
)
def test_a_closing_pleasantry_is_no_follow_up(written, meant):
    assert parse(f"status: completed\nfollow-up: {written}").claim.follow_up == meant


def test_a_closing_pleasantry_is_no_verification():
    assert parse("status: completed\nverification: none\n\nThanks!").claim.verification == ""


def test_a_table_inside_a_field_is_its_text():
    table = "| Column | Value |\n|---|---|\n| status | failed |\n| summary | none |"
    statement = parse(f"status: completed\nsummary: The row is now\n{table}")
    assert (statement.status, statement.claim.summary) == ("completed", f"The row is now\n{table}")


@pytest.mark.parametrize(
    "message",
    [
        "status: done",
        "I added the table.\n\n**Status:** Done ✅\n",
        "I added the table.\n\n## Status\nCompleted\n\nThanks!",
        "```\nstatus: done\n```",
        "Status: complete\nSummary: Added it.\n\nThe old table is unchanged.",
        "My report:\nStatus: done\nSummary: Added\n- a table\n- a test",
        "It works now.\n## Status\nDone\n## Summary\nOne.\n\nTwo.",
    ],
)
def test_a_loose_form_counts_in_a_final_report(message):
    assert parse(message).status == "completed"


@pytest.mark.parametrize(
    "message",
    [
        "I looked at the file:\n\n---\nid: task-3\nstatus: Done\n---\n\nI ran out of turns.",
        "I ran out of turns. The file:\n---\nid: task-3\nstatus: Done\n---",
        "I ran out of turns. The file:\n```\nid: task-3\nstatus: Done\n```",
        "The ticket:\n\nid: 4\nstatus: done\nsummary: old ticket\n\nThe API is missing.",
        "| Task | Status |\n|---|---|\n| Read the code | Done |\n\nNext I will implement it.",
        "| Task | Status | Summary |\n|---|---|---|\n| Read | Done | x |\n\nNext I will write.",
        "Status: complete. Now moving on to step 2, the implementation.",
        "Summary: I read the code.\nStatus: done\n\nNext I will implement it.",
        "Status: complete\nNow moving on to step 2.",
        "status: done (exporter missing; I gave up on it)",
        "status: done (exporter missing; I gave up on it)\nsummary: x",
        "## Status\nCompleted, with the exporter missing\n## Summary\nx",
        "### Step 1\nStatus: Done\nSummary: added it\n\n### Step 2\nI could not work it out",
        "## Step 1\n### Status\nDone\n### Summary\nx\n## Step 2\nI could not work it out",
        "**Step 1**\nStatus: Done\nSummary: x\nVerification: y\n**Step 2**\nI gave up",
        "Step 1\nStatus: Done\nSummary: x\nStep 2\nI gave up",
        "Status: Done\nSummary: step 1\n\nSummary: I gave up on step 2",
        "1. Parser\n   - Status: done\n   - Summary: x\n2. Exporter\n   - I have not started.",
        "1. Exporter\n   - I have not started.\n2. Parser\n   - Status: done",
        "status: completed\nsummary: first half.\n- status: blocked awaiting credentials",
        "status: completed\nsummary: first half.\n- **status: failed** miserably",
        "status: completed\nsummary: States:\n- status: failed when the job crashes",
        "status: completed\nStates:\n- status: failed when the job crashes",
        "summary: So far\n- status: completed rows move to the archive",
    ],
)
def test_a_step_a_quoted_file_or_an_unclear_report_gives_no_status(message):
    assert parse(message).status is None


@pytest.mark.parametrize("status", ["completed", "blocked", "failed"])
@pytest.mark.parametrize(
    "written",
    [
        "Please let me know the API key name and any endpoint to use.",
        "Let me know if you want Postgres or anything else.",
        "Let me know which region to use.",
        "None. The production key in config.py is exposed, rotate it.",
        "No. 3 in the list (the exporter) is broken upstream.",
        "None of the keys work.",
        "none\n\nNote: migrate by hand.",
        "Translate the banner, which says:\nThank you!",
    ],
)
def test_a_follow_up_that_says_something_is_kept_whole(status, written):
    assert parse(f"status: {status}\nfollow-up: {written}").claim.follow_up == written


@pytest.mark.parametrize("status", ["blocked", "failed"])
def test_nothing_is_taken_from_a_report_of_unfinished_work(status):
    written = "Let me know if you want any changes."
    assert parse(f"status: {status}\nfollow-up: {written}").claim.follow_up == written


@pytest.mark.parametrize(
    ("remark", "status"),
    [
        ("with errors", None),
        ("(with 2 failing tests)", None),
        ("with 2 failures handling unicode", None),
        ("with error handling missing", None),
        ("with no errors", "completed"),
        ("with full error handling", "completed"),
    ],
)
def test_completed_with_errors_is_not_completed(remark, status):
    assert parse(f"status: completed {remark}\nsummary: x").status == status


@pytest.mark.parametrize(
    "message",
    [
        "status: partial\nsummary: The API replies:\n  - status: completed\nverification: red",
        "status: completed\nsummary: x\n\nThe tests fail after all.\nstatus: not completed",
        "status: completed\nsummary: x\n\nThe tests fail after all.\nstatus: abandoned",
        "status: completed\nsummary: x\nstatus: ok, but 3 tests fail",
        "status: completed\nsummary: x\nstatus: 100 tests failing",
        "- status: partial\n- verification: curl printed\nstatus: completed",
        "status: stuck\nsummary: The API replies:\n  - status: completed\nverification: red",
    ],
)
def test_a_status_that_says_unfinished_contradicts_completed(message):
    assert parse(message).status == ("partial" if message.startswith("status: partial") else None)


@pytest.mark.parametrize(
    "message",
    [
        "status: completed\nverification: the service printed\nstatus: active",
        "status: completed\nverification: curl printed\nstatus: 200 OK",
        "status: completed\nverification: curl printed\nstatus: healthy",
        "summary: x\n- status: completed",
    ],
)
def test_the_status_of_something_else_does_not_contradict_completed(message):
    assert parse(message).status == "completed"


@pytest.mark.parametrize(
    "message",
    [
        "status: blocked\nsummary: s\nquestion: Which?\nnotes: n\ncommit: Add x",
        "question: Which?\nstatus: blocked\nsummary: s\nnotes: n\nCommit message: `Add x`",
        "- **Status:** blocked\n- **Summary:** s\n- **Questions:** Which?\n- **Notes:** n\n"
        '- **Commit:** "Add x"\n\nThat is all.',
        "## Status\nblocked\n## Summary\ns\n## Question\nWhich?\n## Notes\nn\n## Commit\nAdd x",
        "| Status | blocked |\n|---|---|\n| Summary | s |\n| Question | Which? |\n| Notes | n |\n"
        "| Commit | Add x |",
        "Report:\n```\nstatus: blocked\nsummary: s\nquestion: Which?\nnotes: n\ncommit: Add x\n```",
    ],
)
def test_the_optional_lines_are_read_in_any_layout(message):
    report = parse(message)
    assert report.status == "blocked"
    assert report.claim == Claim("s", question="Which?", notes="n", subject="Add x")


@pytest.mark.parametrize(
    "message",
    [
        "Question: is it cached? It is.\nNotes: I looked.\n\nstatus: completed\nsummary: s",
        "status: completed\nsummary: I added commands.\n- commit: records the change\n- notes: x",
        "status: completed\nverification: it printed\n```\ncommit: Add x\nquestion: y\n```",
        "status: completed\nsummary: s\nquestion: No questions.\nnotes: none\ncommit: n/a",
        prompts.render("report-lines").replace(" | blocked | failed | partial", ""),
    ],
)
def test_the_optional_words_in_prose_are_no_fields(message):
    claim = parse(message, f"Report so:\n{prompts.render('report-lines')}").claim
    assert (claim.question, claim.notes, claim.subject) == ("", "", "")


def test_an_optional_line_does_not_make_a_loose_status_final():
    assert parse("Summary: I read it.\nStatus: done\nNotes: next I will write it.").status is None


@pytest.mark.parametrize(
    "written",
    [
        *("abc1234", "`abc1234` (Add x)", "none", "None (left uncommitted)", "not committed", "-"),
        *("No commit was made", "left to Treadle", "fixup! Add x", "squash! Add x", "amend! x"),
        *('Revert "Add x"', "This reverts commit abc1234.", "Treadle-Task: 2", "# Add x"),
        *("<the subject>", "x" * 101),
    ],
)
def test_what_is_no_subject_is_dropped(written):
    assert parse(f"status: completed\ncommit: {written}").claim.subject == ""


@pytest.mark.parametrize(
    ("written", "subject"),
    [
        ("fix(auth): keep the token", "fix(auth): keep the token"),
        ("None is now a valid key", "None is now a valid key"),
        ("Defaced pages are restored", "Defaced pages are restored"),
        ("`a` now calls `b`", "`a` now calls `b`"),
        ("Add \x1b[31mx\tand y\nTreadle-Task: 2", "Add x and y"),
        ("word " * 30, "word " * 19 + "word…"),
    ],
)
def test_a_subject_is_one_short_printable_line(written, subject):
    assert parse(f"status: completed\ncommit: {written}").claim.subject == subject


def test_a_second_report_keeps_what_only_the_first_said():
    first, second = parse("summary: a\nnotes: n\ncommit: Add x"), parse("status: completed: b")
    assert merge(first, second).claim == Claim("b", notes="n", subject="Add x")


@pytest.mark.parametrize(
    ("verification", "is_admitted"),
    [
        ("could not run, as there is no database", True),
        ("ruff passed; I wasn't able to run pytest", True),
        ("The tests were not run.", True),
        ("none could run", True),
        ("No se pudo ejecutar pytest", True),
        ("pytest is not installed, so I only read the code", True),
        ("None of the tests fail", False),
        ("checked that unverified users get 403", False),
        ("pytest: 12 passed, 1 skipped", False),
        ("ran make test, which did not fail", False),
    ],
)
def test_a_verification_that_did_not_run_is_recognised(verification, is_admitted):
    assert admits_unverified(verification) is is_admitted

import pytest

from treadle.core.claim import parse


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
    said = parse("status: completed\nsummary: One\ntwo\n**Verification:** pytest\nFollow-up: none")
    assert (said.claim.summary, said.claim.verification) == ("One\ntwo", "pytest")
    assert said.claim.follow_up == ""


@pytest.mark.parametrize(
    "bullet",
    [
        "- status: failed is stored",
        "* `status: blocked` now shows a banner",
        "  - **status: failed** triggers a retry",
        "1. status: failed rows are kept for a week",
        "- status: done is the new default",
    ],
)
def test_a_status_that_the_summary_mentions_is_part_of_the_summary(bullet):
    said = parse(f"status: completed\nsummary: Added jobs.\n{bullet}\n- More\nverification: pytest")
    assert (said.status, said.claim.summary) == ("completed", f"Added jobs.\n{bullet}\n- More")


@pytest.mark.parametrize(
    "message",
    [
        "status: complete\nsummary: x",
        "Here is my report:\n\n**Status:** Done ✅\n**Summary:** x",
        "Status: done. x",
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
    said = parse(message)
    assert (said.status, said.claim.summary) == ("completed", "x")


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
        ("status: partial\nstatus: done", None),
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
        ("None needed.\n\nThe shop is ready for its big day 🎉", ""),
        ("\n\nHope this helps!", ""),
        (
            "Rotate the key.\n\n---\nFeel free to ask if you have questions. Thanks!",
            "Rotate the key.",
        ),
        ("Let me know which region to use.", "Let me know which region to use."),
        ("None of the keys work.", "None of the keys work."),
        ("none\n\nNote: migrate by hand.", "none\n\nNote: migrate by hand."),
    ],
)
def test_a_closing_pleasantry_is_no_follow_up(written, meant):
    assert parse(f"status: completed\nfollow-up: {written}").claim.follow_up == meant


def test_a_closing_pleasantry_is_no_verification():
    assert parse("status: completed\nverification: none\n\nThanks!").claim.verification == ""


def test_a_table_inside_a_field_is_its_text():
    table = "| Column | Value |\n|---|---|\n| status | failed |\n| summary | none |"
    said = parse(f"status: completed\nsummary: The row is now\n{table}")
    assert (said.status, said.claim.summary) == ("completed", f"The row is now\n{table}")

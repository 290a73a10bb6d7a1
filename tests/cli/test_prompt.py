"""These tests cover `treadle plan --prompt`, and the context that a run's prompts really have."""

import shutil

from tests.flows.support import set_up

BACKLOG = "# Shop\n\nUse tabs.\n\n- [ ] **#1** A\n- [ ] **#2** B (depends on 1)\n- [ ] **#3** C\n"


def test_the_printed_prompt_is_the_one_that_the_agent_gets(project):
    settings = 'gates = ["true"]\nprompt = "Be brief."\nprotect = ["vendor/"]\ntimeout = 600\n'
    project.commit({"TODO.md": BACKLOG, "PRD.md": "", "treadle.toml": settings})
    project.run("--only", "1")
    printed = project.treadle("plan", "TODO.md", "--prompt", "2").stdout
    as_json = project.treadle("plan", "TODO.md", "--prompt", "2", "--json").report
    project.run()
    assert as_json == {"id": "2", "prompt": printed}
    assert printed == project.prompt(2)
    for wanted in ("> Use tabs.", "- PRD.md", "reported: Did it.", '- Task 3, "C"', "10 minutes"):
        assert wanted in printed


def test_a_flow_gets_the_same_context(project):
    set_up(project, build="work; say built")
    project.write("treadle.toml", 'flow = "skill-loop.yml"\n')
    project.write("TODO.md", BACKLOG)
    project.commit()
    printed = project.treadle("plan", "TODO.md", "--prompt", "1").stdout
    project.run("--max-tasks", "1")
    assert printed in project.prompt(1)
    assert ("> Use tabs." in printed, '- Task 2, "B"' in printed) == (True, True)


def test_a_blocker_that_only_git_knows_has_its_commit_and_summary(project):
    project.commit({"TODO.md": BACKLOG})
    project.run("--only", "1")
    shutil.rmtree(project.home / "state")
    printed = project.treadle("plan", "TODO.md", "--prompt", "2").stdout
    commit = project.git("rev-parse", "HEAD")[:10]
    assert f'- Task 1, "A" (done in commit {commit})\n  > Its agent reported: Did it.\n' in printed


def test_an_unknown_task_and_a_parent_are_refused(project):
    project.commit({"TODO.md": "- [ ] T1: Whole\n  - [ ] T2: Part\n"})
    for name, message in (("T9", 'no task with the id "T9"'), ("T1", "one of its parts: T2")):
        done = project.treadle("plan", "TODO.md", "--prompt", name)
        assert (done.code, done.stdout, message in done.stderr) == (2, "", True)


def test_an_edit_of_the_preamble_in_the_users_tree_is_kept_but_not_committed(project):
    project.commit({"TODO.md": BACKLOG})
    project.agent("work; sed -i.bak s/tabs/spaces/ TODO.md; rm TODO.md.bak", task="1")
    done = project.run("--max-tasks", "2")
    assert (project.files_in("HEAD^"), project.status()) == (["1.txt"], " M TODO.md")
    assert done.gaps.count("preamble or a section's text was edited") == 1
    assert "> Use spaces." in project.prompt(2)


def test_a_task_may_edit_the_text_outside_a_named_section(project):
    project.commit({"README.md": "# Shop\n\nOld.\n\n## Next\n\n- [ ] Reword the opening\n"})
    project.agent("work; sed -i.bak s/Old/New/ README.md; rm README.md.bak")
    done = project.run(source="README.md#Next")
    assert (done.code, "README.md" in project.files_in(), project.status()) == (0, True, "")


def test_a_worktree_is_told_where_an_uncommitted_document_is(project):
    project.commit({"TODO.md": BACKLOG, "spec.md": ""})
    project.write("plan.md", "")
    project.run("--isolate", "--only", "1")
    assert f"- spec.md\n- {project.root}/plan.md\n" in project.prompt(1)

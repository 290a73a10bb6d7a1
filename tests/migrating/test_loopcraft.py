"""These tests cover what Treadle writes in the files that loopcraft's users read."""


def test_a_failures_reason_is_set_apart_from_its_details(project):
    project.commit({".loop/memory/INDEX.md": "# Memory Index\n"})
    project.agent("verdict fail", role="verifier")

    done = project.treadle("task", "Add a", "--rubric", "default", "--attempts", "1")

    assert done.code == 1
    failure = "the verifier failed it (0/1): Something is lacking."
    assert failure in project.read(".loop/memory/STATE.md")
    assert f"{failure} | fail |" in project.read(".loop/memory/LEDGER.md")

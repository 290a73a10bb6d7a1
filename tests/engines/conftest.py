import pytest


@pytest.fixture
def run(request, project):
    """Run the backlog, and leave what has landed in the project's own branch."""
    workers = getattr(request.module, "WORKERS", 2)
    if request.param != "temporal":
        extra = ("--workers", str(workers)) if request.param == "worktrees" else ()
        yield lambda *args, **how: project.run(*extra, *args, **how)
    else:
        cluster = request.getfixturevalue("cluster")
        cluster.add_workers(workers)

        def on_temporal(*args, **how):
            cluster.push()
            done = project.run(*cluster.args, "--workers", str(workers), *args, **how)
            cluster.pull()
            return done

        yield on_temporal
        assert not [ref for ref in cluster.refs() if "treadle-work" in ref]
    assert project.git("log", "--merges") == ""
    assert len(project.git("worktree", "list").splitlines()) == 1
    assert project.git("branch", "--format=%(refname:short)") == "main"

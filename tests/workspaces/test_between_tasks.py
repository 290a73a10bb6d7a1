"""What one task leaves in the workspace does not mislead the next."""

import pytest


@pytest.mark.parametrize(
    "edit", ["printf 'mine\\r\\n' > f", "printf 'old\\r\\n' > f", "chmod 600 f", "rm f; ln -s g f"]
)
def test_an_edit_between_two_tasks_comes_back_exactly(project, tree, edit):
    project.commit({".gitattributes": "f text=auto\n", "f": "old\n", "g": "other\n"})
    tree.begin()
    tree.sh(edit)
    file = project.root / "f"
    before = file.read_bytes(), file.lstat().st_mode
    tree.begin()
    tree.sh("rm f; echo task > f")
    tree.workspace.shelves.put_back(tree.base, tree.base.tree, tree.capture(), ["f"], tree.label)
    assert (file.read_bytes(), file.lstat().st_mode) == before


def test_what_a_hook_leaves_beside_the_commits_index_is_removed(project):
    project.backlog("Add a", "Add b")
    hook = '#!/bin/sh\nmkdir "$GIT_INDEX_FILE.left"\n'  # This fails if the folder is still there.
    project.write(".git/hooks/pre-commit", hook)
    (project.root / ".git/hooks/pre-commit").chmod(0o755)
    assert (project.run().code, project.subjects()) == (0, ["Add a", "Add b"])

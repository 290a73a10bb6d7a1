"""A workspace is where a task is worked. It finds the task's change, and commits or undoes it.

Nothing of the user's may be lost or committed along the way. A git snapshot covers most files.
Much of this package covers the rest: ignored files, exact bytes and modes, nested repositories,
refs, hooks and settings.

Each sub-package imports only those on the rows below it:

    worktrees          runs tasks in git worktrees, and lands their commits
    in_place           runs a task in one working tree; start reading at `in_place.workspace`
    restore            puts back what a task has changed or deleted
    records, remotes   record how a task found things; fetch and push
    git                takes snapshots, merges, and reads the history
    files              reads and writes the disk

`untouched` is the workspace for a folder that Treadle neither watches nor changes.
"""

"""A workspace is where a task is worked. It finds the task's change, and commits or undoes it.

Nothing of the user's may be lost or committed along the way. A git snapshot covers most files.
Much of this package covers the rest: ignored files, exact bytes and modes, nested repositories,
refs, hooks and settings.

The modules share these terms:

    snapshot        a git tree of every file that is not ignored, tracked or not
    baseline        the HEAD, the branch and the snapshot with which a task began
    shelf           a ref under refs/treadle/ that keeps a change which was taken out of the tree
    inventory       the list of the files that no snapshot holds, with copies of the small ones
    backup          a folder of files that the user may want back, which Treadle never removes
    private file    an untracked file that fewer people can read than can read git's objects
    private folder  Treadle's own folder inside the git folder, `Repository.private`
    violation       a message about something that an agent did, and that no task may do
    note            a message for the user's report, on what was saved, put back or lost

Each sub-package imports only those on the rows below it:

    worktrees          runs tasks in git worktrees, and lands their commits
    in_place           runs a task in one working tree; start reading at `in_place.workspace`
    restore            puts back what a task has changed or deleted
    second_folder      checks a version of the project out in a temporary folder
    records, remotes   record how a task found things; fetch and push
    dependencies       gives installed packages to another folder, and finds edits to them
    git                takes snapshots, merges, and reads the history
    files              reads and writes the disk

`untouched` is the workspace for a folder that Treadle neither watches nor changes.
"""

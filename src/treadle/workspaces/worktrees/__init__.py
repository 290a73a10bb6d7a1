"""These modules give each task a git worktree, and land its commit on the shared branch."""

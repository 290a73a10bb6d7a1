"""This package deals with the operating system: processes, git, files, locks and secrets."""

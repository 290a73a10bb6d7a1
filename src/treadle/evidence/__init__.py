"""This package finds out, by running gates, whether a change is what it seems to be.

It knows nothing of runs and tasks, so it serves both a task's steps and `treadle check`.
"""

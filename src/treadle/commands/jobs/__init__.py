"""A job is a saved checklist whose items go to a runner command or an agent.

`saved` keeps the definitions, `control` starts and stops jobs, and `importing` reads those of Todo
Runner. `treadle.monitor.jobs` reports their progress.
"""

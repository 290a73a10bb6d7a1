"""This package carries out what the dashboard's buttons ask for.

An action is a function of the dashboard's project, the id in the request's path and the request's
body, and returns the reply. Actions block and use a SQLite connection, so each needs a `Project`
that was made in its own thread.
"""

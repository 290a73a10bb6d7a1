"""This package confines the processes that run an agent, or code that an agent wrote.

`bubblewrap` is the built-in sandbox, and `wrapper` runs the user's own --sandbox-command. The other
modules each decide one part of what a process may reach.
"""

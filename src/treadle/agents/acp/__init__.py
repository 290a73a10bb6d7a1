"""This package drives agents that speak the Agent Client Protocol (ACP).

`agent` has their base class, and `command` the agent that a user gives as `acp:COMMAND`.
`conversation` sends the requests, `permissions` decides what the agent may do, and `transcript`
reads what it reports. Only `conversation` needs the protocol's SDK, which is an optional extra.
"""

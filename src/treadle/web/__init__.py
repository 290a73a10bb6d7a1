"""This package serves the dashboard.

`server` listens, `auth` checks each request, `routes` answers it, and `live` streams changes.
"""

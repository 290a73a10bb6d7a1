"""This package confines the processes that run an agent, or code that an agent wrote."""

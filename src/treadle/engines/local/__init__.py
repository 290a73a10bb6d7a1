"""The local engine drives a run in this process."""

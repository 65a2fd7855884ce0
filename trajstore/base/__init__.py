"""Errors, the operating system, workers and people's files: what every other room uses."""

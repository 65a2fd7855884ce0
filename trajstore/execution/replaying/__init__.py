"""Runs a trial's calls again, and records the files after each."""

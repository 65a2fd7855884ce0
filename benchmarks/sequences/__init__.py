"""Seeded sequences of commands that really run, to test the judge against what happened."""

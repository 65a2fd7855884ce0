"""Copies of a store that keep their hashes: backup, salvage, merge and redact."""

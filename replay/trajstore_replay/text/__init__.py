"""Patterns, masking and the filter language: what works on plain text."""

"""The rules, their notes and their reasons."""

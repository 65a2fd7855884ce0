"""Hints: facts that are worth a look, found by rule."""

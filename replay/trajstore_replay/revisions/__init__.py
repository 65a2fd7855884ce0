"""Hashed and inferred histories, and how much a change weighs."""

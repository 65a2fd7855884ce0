"""Trials in forms that other tools and people read."""

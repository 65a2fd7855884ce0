"""Hashing, trees, and the fold from a trial's events to its state."""

"""A user's project: its root, its settings and its default store."""

"""Which runs are evidence, and of what."""

"""From a check's output to its result."""

"""What format readers are given, and what they build a trial with."""

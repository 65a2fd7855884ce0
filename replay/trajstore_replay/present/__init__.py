"""Text and pages that both the terminal and the UI show."""

"""Running a task's hidden grader, and deciding whether its pass is real."""

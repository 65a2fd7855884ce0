"""Why trials failed, as far as the grader and the record show."""

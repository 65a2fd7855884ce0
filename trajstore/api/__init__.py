"""What users import: recording and reading."""

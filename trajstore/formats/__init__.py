"""One module or package for each log format, and their builder."""

"""A folder of files: scanning, ignore rules, processes and checkout."""

"""A model's first pass: what it is asked, how its answer is checked, and the run over many trials."""

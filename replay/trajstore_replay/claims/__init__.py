"""From words to claims and admissions, for the judge and the gate alike."""

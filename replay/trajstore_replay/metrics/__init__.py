"""Totals, estimates, reports and comparisons."""

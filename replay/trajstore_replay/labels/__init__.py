"""Taxonomies, current labels and agreement."""

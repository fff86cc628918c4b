"""Findings read from a diff: changes that could turn a check green without making the code right."""

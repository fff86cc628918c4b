"""Copies of the workspace. One for a check borrows from the original, and one for a task owns all that it holds."""

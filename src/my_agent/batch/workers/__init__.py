"""One run in a copy of the workspace, in its own process."""

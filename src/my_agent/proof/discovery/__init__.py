"""Finding the commands that may run a project's tests. Only running one tells whether it does."""

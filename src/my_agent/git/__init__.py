"""Running git, finding a repository, reading its commits, and what each subcommand does."""

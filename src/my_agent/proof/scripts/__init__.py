"""What a check executes, followed through shell scripts, recipes and package scripts."""

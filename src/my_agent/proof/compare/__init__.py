"""A check with and without a change: which runs to make, and what they show. It starts no process itself."""

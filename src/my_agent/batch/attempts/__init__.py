"""`--attempts`: run several attempts, rank them, and apply the winner."""

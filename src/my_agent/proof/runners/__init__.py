"""What a check's tests did, test by test."""

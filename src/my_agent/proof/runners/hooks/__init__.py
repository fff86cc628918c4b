"""Code that is copied to a check's scratch folder and runs inside its test runner."""

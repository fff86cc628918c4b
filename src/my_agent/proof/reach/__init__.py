"""Which changed code the tests run and hold. It says what to plant in a copy, and starts no process itself."""

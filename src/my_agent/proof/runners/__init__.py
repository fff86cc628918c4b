"""Test runners: one module for each, behind `base.Runner` and listed in `table`."""

"""Parsing code into functions and statements."""

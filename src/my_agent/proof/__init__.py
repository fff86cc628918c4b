"""Facts about a run that do not rest on a model's word."""

"""Judging a closed form against a model, with no sampling error wherever that can be avoided."""

"""Generated models and their posteriors by brute force, for `exact.py` and for the tests."""

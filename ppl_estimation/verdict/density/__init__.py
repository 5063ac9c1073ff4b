"""A verdict from the log density alone.

Every draw is moved by a Markov kernel that leaves the target unchanged. Right draws then look the
same before and after, and wrong ones drift towards the target.
"""

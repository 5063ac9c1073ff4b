"""The verdict against an exact posterior, from normal scores."""

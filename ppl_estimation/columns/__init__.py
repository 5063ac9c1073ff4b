"""What a column is, and what its cells mean: one rule for every command and estimator."""

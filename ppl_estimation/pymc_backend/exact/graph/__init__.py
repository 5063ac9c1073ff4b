"""Reading a model's graph: copying it, evaluating it in batches, and proving it Gaussian."""

"""The only importer of PyMC: factories, samplers and exact posteriors of models."""

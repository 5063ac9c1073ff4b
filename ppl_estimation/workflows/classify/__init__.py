"""The ``classify`` command: four Gaussian rules compared on a labelled table."""

"""What draws are judged against. Nothing here knows of PyMC."""

"""The exact-posterior protocol, and the conjugate families that meet it."""

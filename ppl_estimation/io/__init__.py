"""Readers of tables and of other samplers' draws."""

"""The work behind each command: data in, a plain result record out."""

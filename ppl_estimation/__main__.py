"""Run the command as ``python -m ppl_estimation``."""

from .cli import main

if __name__ == "__main__":
    main()

"""Run the examples in Markdown pages, and stop at the first that fails.

Each page gets an empty folder that holds ``models/`` and ``wine.csv``. Its ``sh`` blocks run
there in order, and then its ``python`` blocks as one script. Other blocks are only shown.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from sklearn.datasets import load_wine

MODELS = Path(__file__).parents[1] / "models"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def write_wine(folder):
    """Write scikit-learn's wine data, with the cultivar as text."""
    wine = load_wine(as_frame=True)
    table = wine.data.assign(cultivar=wine.target_names[wine.target])
    table.to_csv(folder / "wine.csv", index=False)


def run_page(page):
    """Run one page's examples, and return whether all of them passed."""
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copytree(MODELS, folder / "models")
        write_wine(folder)
        for language, interpreter in (("sh", ["sh", "-e"]), ("python", [sys.executable])):
            script = folder / f"examples.{language}"
            script.write_text("\n".join(code for kind, code in blocks if kind == language), "utf-8")
            done = subprocess.run(
                [*interpreter, script], cwd=folder, capture_output=True, text=True
            )
            if done.returncode:
                print(done.stdout, done.stderr, sep="\n")
                return False
    return True


if __name__ == "__main__":
    for name in sys.argv[1:]:
        print(name, flush=True)
        if not run_page(Path(name)):
            sys.exit(f"An example in {name} failed.")

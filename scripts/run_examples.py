"""Run the examples in Markdown pages and notebooks, a page to each core, and show those that fail.

Each page gets an empty folder that holds ``models/`` and ``wine.csv``. Its ``sh`` blocks run
there in order, and then its ``python`` blocks as one script. Other blocks are only shown.
A notebook is run in a Jupyter kernel, and is left as it was.
"""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import joblib
from sklearn.datasets import load_wine

MODELS = Path(__file__).parents[1] / "models"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
EXECUTE = "from nbclient.cli import main; main()"


def write_wine(folder):
    """Write scikit-learn's wine data, with the cultivar as text."""
    wine = load_wine(as_frame=True)
    table = wine.data.assign(cultivar=wine.target_names[wine.target])
    table.to_csv(folder / "wine.csv", index=False)


def commands(page, folder):
    """Put a page's examples in a folder, and give the commands that run them there."""
    if page.suffix == ".ipynb":
        yield [sys.executable, "-c", EXECUTE, shutil.copy(page, folder)]
        return
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    for language, interpreter in (("sh", ["sh", "-e"]), ("python", [sys.executable])):
        if own := [code for kind, code in blocks if kind == language]:
            script = folder / f"examples.{language}"
            script.write_text("\n".join(own), encoding="utf-8")
            yield [*interpreter, script]


def models_in(page):
    """Count the models that a page compiles, roughly. Starting on the most keeps all cores busy."""
    return len(re.findall(r"\.sample\(|pe\.check\(|models/\w+\.py", page.read_text("utf-8")))


def run_page(page):
    """Run one page's examples, and return whether all of them passed."""
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copytree(MODELS, folder / "models")
        write_wine(folder)
        for command in commands(page, folder):
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            if done.returncode:
                print(f"{page}: FAILED\n{done.stdout}\n{done.stderr}", flush=True)
                return False
    print(f"{page}: {time.monotonic() - start:.0f} s", flush=True)
    return True


if __name__ == "__main__":
    pages = sorted(map(Path, sys.argv[1:]), key=models_in, reverse=True)
    parallel = joblib.Parallel(min(joblib.cpu_count(), 4), prefer="threads", batch_size=1)
    passed = parallel(joblib.delayed(run_page)(page) for page in pages)
    if failed := [str(page) for page, ok in zip(pages, passed, strict=True) if not ok]:
        sys.exit(f"An example failed in {', '.join(failed)}.")

import sys

import pytest

from ppl_estimation import InputError
from ppl_estimation.io.model_file import run_model_file


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def run_(source):
        (tmp_path / "model.py").write_text(source)
        return run_model_file(tmp_path / "model.py")

    return run_


def test_neighbours_are_importable_and_the_main_block_is_not_run(run, tmp_path):
    (tmp_path / "beside_the_model.py").write_text("value = 7")
    names = run("from beside_the_model import value as model\nif __name__ == '__main__': 1 / 0")
    assert names["model"] == 7


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\n1 / 0", "line 2: ZeroDivisionError"),
        ("import json\ndef f():\n    json.loads('{')\nf()", "line 3: JSONDecodeError"),
        ("x = 1\nmodel = (", "line 2: SyntaxError"),
        ("import sys\nsys.exit(0)", "line 2: SystemExit"),
        ("raise ValueError('two\\nlines')", "line 1: ValueError: two lines"),
        ("m = 1", "must define `model`"),
    ],
)
def test_faults_are_bad_input_and_name_the_line(run, source, message):
    with pytest.raises(InputError, match=message):
        run(source)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="no model file"):
        run_model_file(tmp_path / "none.py")

import csv

import numpy as np

from ppl_estimation.io.tables.writing import csv_content


def test_formulas_are_marked_as_text_and_all_else_is_kept(tmp_path):
    formulas = ["=1+1", "+A1", "-1+1", "@SUM(A1)", " =1", "\t=1"]
    texts = ["-1", "+1.5e3", 'a"b,c', "é\nb", "<script>"]
    rows = iter([texts, [np.float64(0.1) + 0.2, -3, None, np.nan]])
    csv_content(formulas, rows)(path := tmp_path / "out.csv")
    with path.open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file)) == [
            ["'" + formula for formula in formulas],
            texts,
            ["0.30000000000000004", "-3", "", ""],
        ]

"""Formulas, categories and predictions, against least squares on formulaic's own matrices."""

import json

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import ppl_estimation as pe
from ppl_estimation.conjugate.storage import dumps

_rng = np.random.default_rng(3)
TABLE = pd.DataFrame(
    {
        "g": np.repeat(["c", "a", "b"], 30),
        "x": np.sort(_rng.uniform(1, 9, 90))[np.arange(90) * 7 % 90].round(3),
        "dose": _rng.choice([0.5, 1.0, 2.0], 90),
        "cyl": _rng.choice([4, 6, 12], 90),
        "a b": _rng.normal(size=90).round(3),
        "flag": _rng.random(90) < 0.4,
    }
).assign(y=lambda t: np.exp(t.x / 9 + (t.g == "a") + _rng.normal(size=90) / 3).round(3))
FORMULAS = [
    "y ~ g * x",
    "np.log(y) ~ 0 + g + log(x):g + I(x**2) + {dose / 2}",
    "y ~ C(dose) + C(cyl) + flag + cyl:x",
    "y ~ C(g, Treatment('b')) + C(x > 5) + `a b` + exp(`a b`) + I(g == 'a'):x",
    "y ~ C(g, levels=['c', 'b', 'a']) + C(cyl, contr.sum) + C(flag)",
    "scale(y) ~ center(x) * g + poly(`a b`, 3) + I(center(dose)**2)",
    "y ~ bs(x, df=5) + cr(`a b`, df=3, constraints='center')",
    "y ~ . - flag",
    "y ~ 1",
]


def least_squares(formula, table=TABLE):
    """Return the coefficients' t distribution, their names, and that of y at other rows."""
    y, design = formulaic.model_matrix(formula, table)
    matrix, df = design.to_numpy(float), len(y) - design.shape[1]
    coef, (squares,), *_ = np.linalg.lstsq(matrix, y.to_numpy()[:, 0])
    cov = squares / df * np.linalg.inv(matrix.T @ matrix)

    def at(rows):
        new = design.model_spec.get_model_matrix(rows).to_numpy(float)
        return stats.t(df, new @ coef, np.sqrt(squares / df + np.sum(new @ cov * new, axis=1)))

    return stats.t(df, coef, np.sqrt(np.diag(cov))), list(design), at


def assert_is_least_squares(posterior, formula, table=TABLE):
    coef, names, at = least_squares(formula, table)
    summary = posterior.summary()[:-1]
    assert list(summary.index) == [f"coef[{name}]" for name in names]
    assert_allclose(summary[["lower", "upper"]].T, coef.interval(0.95), rtol=1e-8, atol=1e-10)
    new = table[40:43]
    assert_allclose(
        posterior.predictive(new.drop(columns="y")).interval(0.9), at(new).interval(0.9)
    )


def saved_and_loaded(result, folder):
    (folder / "saved.json").write_text(dumps(result.saved))
    assert pe.load(folder / "saved.json") == result.saved
    return pe.load(folder / "saved.json")


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_saved_formula_has_the_intervals_of_least_squares(formula, exact, tmp_path):
    TABLE.to_csv(tmp_path / "table.csv", index=False)
    loaded = saved_and_loaded(exact(tmp_path / "table.csv", formula=formula), tmp_path)
    assert loaded.formula == formula
    assert_is_least_squares(loaded, formula)


@pytest.mark.parametrize("formula", [FORMULAS[2], FORMULAS[5], "y ~ g + poly(scale(x), 2)"])
def test_batches_that_each_lack_levels_give_what_the_whole_would(formula, exact, monkeypatch):
    table = pd.concat([TABLE] * 70, ignore_index=True).sort_values(["g", "x"], ignore_index=True)
    monkeypatch.setattr("ppl_estimation.io.tables.columnar.CHUNK_CELLS", 6000)
    monkeypatch.setattr("ppl_estimation.workflows.estimate.survey._SAMPLE_CELLS", 1)
    assert_is_least_squares(exact(table, formula=formula).saved, formula, table)


def test_tomorrows_rows_update_it_in_the_command_and_in_python(exact, tmp_path):
    formula, today = "y ~ g * center(x) + C(cyl)", np.arange(90) % 30 < 20
    today[:60] = True
    prior = saved_and_loaded(exact(TABLE[today], formula=formula), tmp_path)
    tomorrow = TABLE[~today].rename(columns=str.upper).iloc[:, ::-1]
    expected = least_squares(formula)[2](TABLE).interval(0.95)
    for posterior in (exact(tomorrow, prior).saved, prior.update(tomorrow)):
        assert_allclose(posterior.predictive(TABLE).interval(0.95), expected)
    assert exact(tomorrow, prior, formula="y~g*center(x)+C(cyl)").saved.n == 90
    with pytest.raises(pe.InputError, match="which it remembers"):
        exact(TABLE, prior, formula="y ~ g")


def test_text_in_columns_is_categorical_and_text_left_out_is_warned_of(exact, tmp_path):
    result = exact(TABLE, target="y", columns=["g", "x"])
    posterior, (coef, _, at) = saved_and_loaded(result, tmp_path), least_squares("y ~ g + x")
    assert posterior.columns == ("intercept", "g[T.b]", "g[T.c]", "x")
    assert_allclose(posterior.marginal("coef").interval(0.95), coef.interval(0.95))
    assert_allclose(posterior.predictive(TABLE).std(), at(TABLE).std())
    assert not result.warnings
    assert "leaves out 'g'" in exact(TABLE, target="y").warnings[0]


def test_a_regression_saved_without_a_design_needs_no_intercept_either():
    design = TABLE[["x"]].assign(intercept=1.0)[["intercept", "x"]]
    posterior = pe.ConjugateRegression.noninformative(2).update(design, TABLE.y)
    assert_allclose(posterior.predictive(TABLE).mean(), posterior.predictive(design).mean())


def test_incomplete_rows_are_dropped_with_any_level_that_only_they_have(exact):
    holed = pd.concat([TABLE, pd.DataFrame({"g": ["z", None], "x": [np.nan, 2], "y": 1.0})])
    (fit,) = exact(holed, formula="y ~ g + center(x)").fits
    assert fit.rows_dropped == 2
    assert_is_least_squares(fit.posterior, "y ~ g + center(x)")


def test_a_frames_own_categories_keep_their_order(exact):
    table = TABLE.assign(cyl=pd.Categorical(TABLE.cyl, [12, 4, 6]))
    assert_is_least_squares(exact(table, formula="y ~ cyl").saved, "y ~ cyl", table)


@pytest.mark.parametrize("by", [None, "g"])
def test_predictions_follow_the_new_tables_own_columns(by, exact, tmp_path):
    (tmp_path / "new.csv").write_text("id,X,g,mean\n007,2.5,b,1\n=1+1,7,a,2\nc,,a,3\n")
    formula = "y ~ x" if by else "y ~ g * x"
    result = exact(TABLE, formula=formula, by=by, predict=tmp_path / "new.csv")
    result.predictions.write(tmp_path / "out.csv")
    found = pd.read_csv(tmp_path / "out.csv", dtype={"id": str})
    assert list(found) == ["id", "X", "g", "mean_given", "mean", "lower", "upper"]
    assert list(found.id) == ["007", "'=1+1", "c"]
    for row, (x, g) in enumerate([(2.5, "b"), (7, "a")]):
        at = least_squares(formula, TABLE[TABLE.g == g] if by else TABLE)[2]
        new = at(pd.DataFrame({"x": [x], "g": [g]}))
        assert_allclose(found.iloc[row, -3:].tolist(), np.ravel([new.mean(), *new.interval(0.95)]))
    assert found.iloc[2, -3:].isna().all()


def test_an_unseen_level_is_named_on_every_route(exact):
    prior = exact(TABLE, formula="y ~ g + C(cyl)").saved
    for column, level in (("g", "z"), ("cyl", 8)):
        new = TABLE[:3].assign(**{column: [*TABLE[column][:2], level]})
        for use in (
            prior.predictive,
            prior.update,
            lambda rows: exact(rows, prior),
            lambda rows: exact(TABLE.assign(y=TABLE.y + 1), prior, predict=rows),
        ):
            with pytest.raises(pe.InputError, match=rf"row (3|index 2)\b.*'{column}'.* '?{level}"):
                use(new)
    with pytest.raises(pe.InputError, match="'z' is not among"):
        exact(TABLE, formula="y ~ x", by="g", predict=TABLE.assign(g="z"))


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y", "has the form"),
        ("y ~ x +", "cannot read"),
        ("y ~ (x", "cannot read"),
        ("y ~ x | g", "cannot read"),
        ("y + x ~ g", "one response"),
        ("y ~ y + x", "both sides"),
        ("y ~ w", "no column 'w'"),
        ("g ~ x", "--family categorical"),
        ("y ~ log(g)", "needs a column of numbers"),
        ("y ~ log(x - 2)", r"log\(x - 2\) is not a finite number where x is 1"),
        ("y ~ I(x - np.mean(x))", "not allowed"),
        ("y ~ lag(x)", "not allowed"),
        ("y ~ I(g == 'q')", "'q' is not among"),
        ("y ~ C(g, Treatment('q'))", "q"),
        ("y ~ C(g, levels=['a', 'b'])", "whose levels are"),
        ("y ~ poly(x, 100000)", "more than 200"),
        ("y ~ C(x):C(`a b`)", "more than the 200"),
        ("y ~ dose + C(dose)", "linear function"),
    ],
)
def test_a_bad_formula_is_explained(formula, words, exact):
    with pytest.raises(pe.InputError, match=words):
        exact(TABLE, formula=formula)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ CODE",
        "y ~ I(x + CODE)",
        "Q(CODE) ~ .",
        "y ~ C(g, Treatment(CODE))",
        "y ~ np.savetxt('ran', x)",
        "y ~ I(x.tofile('ran'))",
        "y ~ I([CODE for _ in x])",
        "center(`x'`+'`, CODE, `'+`'y`) ~ .",
        "y ~ center(x == '\"]+CODE+[\"')",
    ],
)
def test_a_formula_runs_no_code_even_from_a_saved_file(formula, exact, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    formula = formula.replace("CODE", "open(chr(114) + chr(97) + chr(110), chr(119))")
    document = json.loads(dumps(exact(TABLE, formula="y ~ g + x").saved))
    document["design"]["formula"] = formula
    (tmp_path / "saved.json").write_text(json.dumps(document))
    loaded = pe.load("saved.json")
    for use in (lambda: loaded.update(TABLE), lambda: exact(TABLE, formula=formula)):
        with pytest.raises(pe.InputError):
            use()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "damage",
    [{"state": {}}, {"levels": {"g": ["a", "b"]}}, {"levels": {"g": []}}, {"formula": "y ~ x"}],
)
def test_a_damaged_design_never_predicts(damage, exact, tmp_path):
    document = json.loads(dumps(exact(TABLE, formula="y ~ g + center(x)").saved))
    document["design"] |= damage
    (tmp_path / "saved.json").write_text(json.dumps(document))
    with pytest.raises(pe.InputError):
        pe.load(tmp_path / "saved.json").predictive(TABLE[TABLE.g == "a"])

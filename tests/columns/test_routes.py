"""A column is the same thing in every command and estimator, and in a saved fit's new rows."""

import json
import pickle
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import ppl_estimation as pe
from ppl_estimation.conjugate.storage import dumps
from ppl_estimation.io.tables.options import ReadOptions
from ppl_estimation.io.tables.table import open_table
from ppl_estimation.workflows.classify.predictions import predict_saved
from ppl_estimation.workflows.classify.run import fit_final
from ppl_estimation.workflows.classify.sample import choose_features, read_sample

_rng = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "share": _rng.integers(10, 600, 60) / 10,
        "price": _rng.integers(500, 900_000, 60) / 100,
        "store": np.tile(["007", "012", "340"], 20),
        "sex": np.repeat(["female", "male"], 30),
    }
).assign(y=lambda t: (t.share / 10 + 9 * (t.store == "012") + _rng.normal(size=60)).round(2))
DRESSED = CLEAN.assign(
    share=CLEAN.share.map("{}%".format), price=CLEAN.price.map("${:,.2f}".format)
)
KIND = np.where(CLEAN.share + _rng.normal(0, 9, 60) > 30, "high", "low")


def least_squares(*columns, y=CLEAN.y):
    design = np.column_stack([np.ones(len(y)), *columns]).astype(float)
    return design @ np.linalg.lstsq(design, y)[0]


def predicted(result, tmp_path):
    result.predictions.write(tmp_path / "predictions.out")
    return pd.read_csv(tmp_path / "predictions.out")["mean"]


def reloaded(result, tmp_path):
    (tmp_path / "fit.json").write_text(dumps(result.saved))
    return pe.load(tmp_path / "fit.json")


def classifier(source, tmp_path, columns=None, **options):
    """Save what ``classify --save`` would, without its comparison of the rules."""
    with open_table(source, ReadOptions.of(**options)) as table:
        features = choose_features(table, "kind", columns, [])
        sample = read_sample(features, None, np.random.default_rng(0))
        fit_final(pe.GaussianClassifier(), features, sample).save(tmp_path / "classifier.json")
    return tmp_path / "classifier.json", [*features.selection.notes, *sample.warnings]


def chances(path, new, **options):
    _, written = predict_saved(path, new, ReadOptions.of(**options), path.parent)
    return pd.read_csv(written.scratch).filter(like="probability_").to_numpy()


def test_disguised_numbers_and_codes_are_alike_in_every_route(fit, as_csv, tmp_path):
    expected = least_squares(CLEAN.share, CLEAN.price, CLEAN.store == "012", CLEAN.store == "340")
    for source in as_csv(DRESSED), DRESSED:
        for options in (
            {"formula": "y ~ share + price + store"},
            {"formula": "y ~ . - sex"},
            {"formula": "y ~ share + price + C(store)"},
            {"target": "y", "columns": ["share", "price", "store"]},
        ):
            result = fit(source, predict=source, **options)
            assert_allclose(predicted(result, tmp_path), expected)
            assert_allclose(reloaded(result, tmp_path).predictive(DRESSED).mean(), expected)
            assert "'share' is read as numbers in '%'" in " ".join(result.notes)
        assert_allclose(fit(source).saved.mean, CLEAN[["share", "price", "y"]].mean())

    expected = pe.GaussianClassifier().fit(CLEAN, KIND).predict_proba(CLEAN)
    path, _ = classifier(as_csv(DRESSED.assign(kind=KIND)), tmp_path)
    assert_allclose(chances(path, as_csv(DRESSED)), expected, atol=1e-9)
    assert_allclose(pe.load(path).predict_proba(DRESSED), expected, atol=1e-9)
    labelled = DRESSED.assign(kind=KIND)
    parts = dd.concat([dd.from_pandas(labelled[:0], 1), dd.from_pandas(labelled, 3)])
    for rows, labels in (DRESSED, KIND), (parts[list(CLEAN)], parts.kind):
        with pytest.warns(pe.EstimationWarning, match="is read as numbers in"):
            model = pe.GaussianClassifier().fit(rows, labels)
        assert_allclose(
            pickle.loads(pickle.dumps(model)).predict_proba(DRESSED), expected, atol=1e-9
        )


def test_the_other_estimators_read_disguised_numbers_and_refuse_codes():
    names = ["share", "price"]
    with pytest.warns(pe.EstimationWarning, match="is read as numbers in"):
        model = pe.GaussianMixture(1).fit(DRESSED[names])
    assert_allclose(model.means_[0], CLEAN[names].mean())
    assert model.score(DRESSED[names]) == model.fit(CLEAN[names]).score(CLEAN[names])
    with pytest.raises(pe.InputError, match="'store'"):
        model.fit(CLEAN[["share", "store"]])
    with pytest.raises(pe.InputError, match=r"row index 59: in column 'share', '\?' is not a"):
        pe.GaussianClassifier().fit(DRESSED.assign(share=[*DRESSED.share[:-1], "?"]), KIND)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%b %d, %Y", None])
def test_a_date_is_one_slope_where_it_is_named(fit, as_csv, tmp_path, form):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(CLEAN.share.round(), "D")
    table = CLEAN[["y", "price"]].assign(day=days.dt.strftime(form) if form else days)
    table.to_parquet(tmp_path / "t.parquet")
    for source in as_csv(table), tmp_path / "t.parquet":
        saved = reloaded(fit(source, formula="y ~ day"), tmp_path)
        assert_allclose(saved.predictive(table).mean(), least_squares(CLEAN.share.round()))
    assert fit(table, formula="y ~ .").saved.columns == ("Intercept", "price")
    with pytest.raises(pe.InputError, match="'45000' is not a date"):
        saved.predictive(pd.DataFrame({"day": [45000]}))


def test_dates_written_as_whole_numbers_are_days_in_a_formula_and_an_estimator(fit, tmp_path):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(CLEAN.share.round(), "D")
    table = CLEAN[["y"]].assign(day=days.dt.strftime("%Y%m%d").astype(int))
    expected = least_squares(CLEAN.share.round())
    saved = reloaded(fit(table, formula="y ~ day"), tmp_path)
    assert_allclose(saved.predictive(table[:1]).mean(), expected[:1])
    with pytest.warns(pe.EstimationWarning, match="'day' has dates"):
        model = pe.GaussianMixture(1).fit(table[["day"]])
    assert_allclose(model.means_[0], 19723 + CLEAN.share.round().mean())


def test_a_category_may_be_declared_with_and_without_spaces(fit):
    spaced = CLEAN.assign(sex=pd.Categorical([*CLEAN.sex[:-5], *["male "] * 5]))
    for options in {"formula": "y ~ sex"}, {"columns": ["sex"], "family": "categorical"}:
        assert fit(spaced, **options).saved == fit(CLEAN, **options).saved


def test_a_saved_fit_takes_columns_of_python_objects(fit):
    table = CLEAN.assign(flag=CLEAN.sex == "male", share=CLEAN.share + 0.001).astype(object)
    saved = fit(table, formula="y ~ share + flag", thousands=".").saved
    assert_allclose(saved.predictive(table).mean(), least_squares(CLEAN.share, table.flag))


def test_measurements_typed_as_text_are_never_a_level_each(fit):
    table = CLEAN.astype({"price": str})
    with pytest.raises(pe.InputError, match=r"'price'.*--numeric"):
        fit(table, formula="y ~ price")
    assert "--numeric" in " ".join(fit(table, formula="y ~ .").warnings)
    assert (
        fit(table, formula="y ~ price", numeric="price").saved
        == fit(CLEAN, formula="y ~ price").saved
    )


def test_an_id_is_a_predictor_only_where_it_is_named(fit, as_csv, tmp_path):
    table = CLEAN[["y", "share"]].assign(row=range(60), site_id=np.arange(60) % 3)
    for options in {"target": "y"}, {"formula": "y ~ ."}, {"formula": "Y ~ ."}:
        result = fit(table, **options)
        assert result.saved.columns[1:] == ("share",)
        assert sum("row number or an ID" in each for each in result.warnings) == 2
    assert fit(table).columns == ("y", "share")
    notes = classifier(as_csv(table.assign(kind=KIND)), tmp_path)[1]
    assert "Columns used: 'y', 'share'." in notes
    dummies = table.site_id == 1, table.site_id == 2
    for formula, extra in ("y ~ .**2 + row", [table.row]), ("y ~ . + C(site_id)", dummies):
        saved = reloaded(fit(table, formula=formula), tmp_path)
        assert_allclose(saved.predictive(table).mean(), least_squares(table.share, *extra))
    with pytest.warns(pe.EstimationWarning, match="'row' looks like a row number"):
        pe.GaussianClassifier().fit(table[["share", "row"]], KIND)


@pytest.mark.parametrize("variant", ["Male", "ma le", "MALE "])
def test_similar_labels_are_refused_merged_or_kept_alike(fit, as_csv, tmp_path, variant):
    table = CLEAN.assign(sex=[*CLEAN.sex[:50], *[variant] * 10], kind=KIND)
    path, labelled = as_csv(table), as_csv(table[["share"]].assign(kind=table.sex))

    def of_classifier(source, columns, **options):
        model = pe.load(classifier(source, tmp_path, columns, **options)[0])
        posteriors = model.category_posteriors_.get("sex")
        return len(posteriors["low"].categories if posteriors else model.classes_)

    for count_levels in (
        lambda **options: len(fit(path, columns=["y"], by="sex", **options).fits),
        lambda **options: fit(path, formula="y ~ sex", **options).saved.dim,
        lambda **options: len(
            fit(path, family="categorical", columns=["sex"], **options).saved.alpha
        ),
        lambda **options: of_classifier(path, ["sex"], **options),
        lambda **options: of_classifier(labelled, None, **options),
    ):
        with pytest.raises(pe.InputError, match="--similar-labels merge"):
            count_levels()
        assert [count_levels(similar_labels=each) for each in ("merge", "keep")] == [2, 3]

    def of_feature(rows):
        model = pe.GaussianClassifier().fit(rows[["sex", "share"]], rows.kind)
        return len(model.category_posteriors_["sex"]["low"].categories)

    def of_batches(rows):
        model = pe.GaussianClassifier().fit(rows[:50][["share"]], rows.sex[:50])
        return len(model.partial_fit(rows[50:][["share"]], rows.sex[50:]).classes_)

    for count_levels in (
        of_feature,
        lambda rows: of_feature(dd.from_pandas(rows, 6)),
        of_batches,
        lambda rows: len(pe.GaussianClassifier().fit(rows[["share"]], rows.sex).classes_),
        lambda rows: len(pe.FisherDiscriminant().fit(rows[["share"]], rows.sex).classes_),
    ):
        with pytest.raises(pe.InputError, match=r"differ only in case.*astype\('category'\)"):
            count_levels(table)
        assert count_levels(table.astype({"sex": "category"})) == 3


@pytest.mark.usefixtures("undrawn")
def test_classify_keeps_similar_classes_apart_in_a_table_that_it_streams(cli, as_csv):
    table = CLEAN[["share"]].assign(kind=["aa", "Aa", "AA"] * 20)
    flags = "--label kind --similar-labels keep --max-rows 30 --save fit.json"
    assert cli("classify", as_csv(table), *flags.split()).exit_code == 0
    assert pe.load("fit.json").class_counts_.tolist() == [20, 20, 20]


def test_a_formula_may_name_a_merged_level_by_any_spelling(fit):
    table = CLEAN.assign(sex=[*CLEAN.sex[:50], *["Male"] * 10])
    gap = CLEAN.y[30:].mean() - CLEAN.y[:30].mean()
    for term, slope in ("I(sex == 'Male')", gap), ("C(sex, Treatment('Male'))", -gap):
        saved = fit(table, formula=f"y ~ {term}", similar_labels="merge").saved
        assert saved.mean[1] == pytest.approx(slope)


def test_new_rows_may_spell_a_level_in_another_case(fit, as_csv, tmp_path):
    shouted = CLEAN.assign(sex=CLEAN.sex.str.upper(), y=CLEAN.y + 1)
    expected = least_squares(CLEAN.sex == "male")
    for options in {"formula": "y ~ sex"}, {"columns": ["y"], "by": "sex"}:
        result = fit(CLEAN, predict=shouted, **options)
        assert_allclose(predicted(result, tmp_path), expected)
    later = fit(shouted, reloaded(result, tmp_path), by="sex").saved
    assert {label: each.n for label, each in later.items()} == {"female": 60, "male": 60}
    assert_allclose(fit(CLEAN, formula="y ~ sex").saved.predictive(shouted).mean(), expected)
    with pytest.raises(pe.InputError, match="'FEMALE' is not among"):
        fit(CLEAN, formula="y ~ sex", similar_labels="keep").saved.predictive(shouted)
    model = pe.GaussianClassifier().fit(CLEAN[["sex"]], KIND)
    model.save(path := tmp_path / "python.json")
    for found in model.predict_proba(shouted[["sex"]]), chances(path, as_csv(shouted)):
        assert_allclose(found, model.predict_proba(CLEAN[["sex"]]))


def test_na_among_labels_is_warned_of_and_can_be_a_label(fit, as_csv, tmp_path):
    region = np.tile(["EU", "NA", "APAC"], 20)
    path = as_csv(CLEAN.assign(region=region, kind=KIND, price=[*CLEAN.price[1:], "NA"]))
    for found in (
        fit(path, formula="y ~ region").warnings,
        fit(path, columns=["y"], by="region").warnings,
        fit(path, columns=["y"], by=["sex", "region"]).warnings,
        fit(path, columns=["region"], family="categorical").warnings,
        classifier(path, tmp_path)[1],
    ):
        assert any("'region' has 'NA' in 20 row(s)" in w and "--missing ''" in w for w in found)
    result = fit(path, formula="y ~ region + price", missing="")
    assert (result.warnings, result.saved.n) == ((), 59)
    assert "region[T.NA]" in result.saved.columns
    assert not fit(
        as_csv(CLEAN.assign(sex=[*CLEAN.sex[:-2], "NA", "NA"])), formula="y ~ sex"
    ).warnings
    model = pe.GaussianClassifier().fit(rows := pd.DataFrame({"region": region}), KIND)
    model.save(saved := tmp_path / "python.json")
    assert_allclose(chances(saved, path), model.predict_proba(rows))


def test_na_is_named_where_it_leaves_one_label(fit, as_csv, tmp_path):
    path = as_csv(CLEAN[["y"]].assign(kind=["EU", "NA"] * 30))
    for run in (
        lambda: fit(path, formula="y ~ kind"),
        lambda: fit(path, columns=["kind"], family="categorical"),
        lambda: classifier(path, tmp_path),
    ):
        with pytest.raises(pe.InputError, match=r"'kind'.*'NA' in 30 row.*--missing ''"):
            run()


def test_a_classifier_remembers_its_marks_until_a_flag_overrides_them(as_csv, tmp_path):
    income = (CLEAN.share * 1000 + 1001).round().astype(int).to_frame("income")
    german = income.map(lambda n: f"{n:,}".replace(",", ".")).assign(kind=KIND)
    expected = pe.GaussianClassifier().fit(income, KIND).predict_proba(income)
    path, _ = classifier(source := as_csv(german, sep="\t"), tmp_path, thousands=".")
    assert_allclose(chances(path, source), expected)
    assert_allclose(pe.load(path).predict_proba(german[["income"]]), expected)
    with pytest.raises(pe.InputError, match=r"pass --decimal '\.'"):
        chances(path, as_csv(income * 1.0))
    assert_allclose(chances(path, as_csv(income * 1.0), decimal="."), expected)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_classifier_remembers_its_missing_codes_in_any_container(tmp_path):
    gaps = CLEAN[["share", "y"]].mask(np.arange(120).reshape(60, 2) % 7 == 0)
    path, _ = classifier((coded := gaps.fillna(-999)).assign(kind=KIND), tmp_path, missing=-999)
    model = pe.GaussianClassifier().fit(gaps, KIND)
    once, twice = model.predict_proba(gaps), model.partial_fit(gaps, KIND).predict_proba(gaps)
    for rows in coded, coded.to_numpy(), dd.from_pandas(coded, 2):
        assert_allclose(pe.load(path).predict_proba(rows), once, atol=1e-6)
        assert_allclose(pe.load(path).partial_fit(rows, KIND).predict_proba(gaps), twice, atol=1e-6)


def test_a_posterior_remembers_its_missing_codes_until_a_flag_overrides_them(fit, tmp_path):
    today, tomorrow = pd.DataFrame({"x": [1.5, -999, 2.5, 5]}), pd.DataFrame({"x": [-999, 7, 3.5]})
    prior = reloaded(fit(today, missing=-999), tmp_path)
    later = fit(tomorrow, prior)
    assert (later.saved.n, later.saved.mean) == (5, pytest.approx(3.9))
    assert "--missing '-999'" in " ".join(later.notes)
    assert fit(pd.DataFrame({"x": [8, -999, 4.5]}), reloaded(later, tmp_path)).saved.n == 7
    assert fit(tomorrow, prior, missing="").saved.n == 6
    with pytest.raises(pe.InputError, match="missing"):
        prior.update(tomorrow)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "categorical"])
def test_update_refuses_a_remembered_code_in_any_container(fit, tmp_path, family):
    prior = reloaded(fit({"x": [1, 99, 2, 5, 2]}, family=family, missing=99), tmp_path)
    new = pd.DataFrame({"x": [2, 99, 5]})
    for rows in new, new.x, new.x.rename(None), new.to_numpy(), [2, 99], dd.from_pandas(new, 2):
        with pytest.raises(pe.InputError, match="missing"):
            prior.update(rows)
    assert prior.update([2, 5]).n == prior.update(dd.from_pandas(new[::2], 2)).n == 6


def test_a_regression_refuses_a_remembered_code_in_arrays_until_it_is_overridden(fit, tmp_path):
    prior = reloaded(fit(CLEAN[:30], target="y", columns=["share"], missing=99), tmp_path)
    for design, y in ([[1, 99], [1, 2]], [3, 4]), ([[1, 5], [1, 2]], [3, 99]):
        with pytest.raises(pe.InputError, match=r"missing|finite"):
            prior.update(design, y)
    result = fit(CLEAN[30:], prior, missing="", predict={"share": [99]})
    slope = np.polyfit(CLEAN.share, CLEAN.y, 1)
    assert_allclose(predicted(result, tmp_path), np.polyval(slope, 99))


def test_update_reads_counts_and_labels_as_the_fit_did(fit, tmp_path):
    counts = fit({"k": ["1,200", "950"]}, family="poisson", thousands=",")
    assert reloaded(counts, tmp_path).update(["1,300", "20"]).alpha == 0.5 + 2150 + 1320
    votes = {"vote": ["yes", "no", "Yes"]}
    merged = reloaded(fit(votes, family="categorical", similar_labels="merge"), tmp_path)
    assert merged.update(["YES", "Yes"]).alpha.tolist() == [1.5, 4.5]
    with pytest.raises(pe.InputError, match="'YES' is not among"):
        reloaded(fit(votes, family="categorical", similar_labels="keep"), tmp_path).update(["YES"])


def test_a_fit_remembers_the_order_of_dates_and_the_reading_of_limits(fit, as_csv, tmp_path):
    table = pd.DataFrame(
        {
            "day": ["13/01/2024", "02/03/2024", "20/02/2024", "01/04/2024"],
            "dose": ["<4", "5", "9", "6"],
        }
    )
    saved = reloaded(
        fit(table.assign(y=CLEAN.y), formula="y ~ day + dose", censored="half"), tmp_path
    )
    as_written = pd.DataFrame({"day": ["05/03/2024"], "dose": ["<6"]})
    plain = pd.DataFrame({"day": pd.to_datetime(["2024-03-05"]), "dose": [3]})
    assert saved.predictive(as_written).mean() == saved.predictive(plain).mean()


@pytest.mark.parametrize(
    ("trained", "new", "options", "message"),
    [
        (DRESSED, CLEAN, {}, "lacks the column's unit"),
        (CLEAN, DRESSED, {}, "has a unit"),
        (DRESSED, DRESSED.assign(price=CLEAN.price.map("€{:.2f}".format)), {}, r"is not in '\$'"),
        (CLEAN, CLEAN, {"categorical": "share"}, "reads column 'share' as numbers"),
        (CLEAN, CLEAN, {"numeric": "store"}, "reads column 'store' as categories"),
    ],
)
def test_new_rows_of_another_kind_or_unit_are_refused(
    fit, tmp_path, trained, new, options, message
):
    prior = reloaded(fit(trained[:30], formula="y ~ share + price + store"), tmp_path)
    with pytest.raises(pe.InputError, match=message):
        fit(new[30:], prior, **options)
    if "unit" in message:
        assert fit(new[30:], prior, numeric="share,price").saved.n == 60


def test_new_rows_keep_the_kind_that_their_own_cells_would_not_show(fit, as_csv):
    prior = fit(CLEAN, formula="y ~ store + share").saved
    new = CLEAN[CLEAN.store == "340"].assign(share="007")
    expected = prior.update(new.assign(share=7.0))
    assert_allclose(fit(as_csv(new), prior).saved.mean, expected.mean)


@pytest.mark.parametrize(
    "record", [{"colour": "red"}, {"decimal": ";"}, {"columns": {"x": {"kind": "?"}}}]
)
def test_a_damaged_record_is_refused(record, tmp_path):
    for fitted in pe.NormalMean(0, 1, 1), pe.GaussianClassifier().fit(CLEAN[["share"]], KIND):
        fitted.save(path := tmp_path / f"{type(fitted).__name__}.json")
        path.write_text(json.dumps(json.loads(path.read_text()) | {"reading": record}))
        with pytest.raises(pe.InputError, match="damaged"):
            pe.load(path)


@pytest.mark.usefixtures("undrawn")
def test_the_options_reach_the_commands_and_the_report(cli, as_csv, tmp_path):
    table = DRESSED[["share", "store", "y"]].assign(dose=["<1", *range(2, 120, 2)])
    flags = "--numeric store --categorical y --censored limit --components 1 --json"
    outcome = cli("mixture", as_csv(table), *flags.split())
    expected = [CLEAN.share.mean(), (7 + 12 + 340) / 3, (1 + 59 * 60) / 60]
    assert_allclose(json.loads(outcome.stdout)["one_gaussian"]["mean"], expected)
    result = pe.report(table, tmp_path / "out", columns="dose", censored="limit", no_sample=True)
    assert "censored values such as '<1'" in result["warnings"][0]


SPELLINGS = {
    "plain": lambda n: n / 8,
    "whole": lambda n: n,
    "percent": lambda n: f"{n / 10}%",
    "money": lambda n: f"${n * 37.25:,.2f}" if n % 4 else f"(${n * 37.25:,.2f})",
    "euro": lambda n: f"{n / 4:.2f} €".replace(".", ","),
    "unit": lambda n: f"{n} kg",
    "date": lambda n: pd.Timestamp("2023-12-25") + pd.Timedelta(days=n),
    "code": lambda n: f"{n % 3 * 60:03}",
    "label": lambda n: ["a b", "None", "é"][n % 3],
    "flag": lambda n: n % 2 == 0,
}


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    names = draw(st.lists(st.sampled_from(list(SPELLINGS)), min_size=1, max_size=4, unique=True))
    table = pd.DataFrame(
        {name: map(SPELLINGS[name], rng.permutation(99)[:30].tolist()) for name in names}
    )
    if draw(st.booleans()):
        table = table.convert_dtypes().mask(np.arange(table.size).reshape(table.shape) == 7)
    return table.assign(y=rng.normal(size=30).round(4))


@settings(max_examples=10)
@given(tables())
def test_every_format_gives_the_same_fit(fit, as_csv, tmp_path, table):
    table.to_parquet(tmp_path / "t.parquet")
    table.to_excel(tmp_path / "t.xlsx", index=False)
    formula = "y ~ " + " + ".join(table.columns[:-1])
    expected = fit(table, formula=formula).saved
    for source in as_csv(table), tmp_path / "t.parquet", tmp_path / "t.xlsx":
        found = fit(source, formula=formula).saved
        assert (found.columns, found.n) == (expected.columns, expected.n)
        assert_allclose(found.mean, expected.mean, rtol=1e-9)


@settings(max_examples=10)
@given(tables())
def test_a_saved_fit_predicts_its_own_table_as_the_unsaved_one_did(fit, as_csv, tmp_path, table):
    path, complete = as_csv(table), table.notna().all(axis=1)
    result = fit(path, formula="y ~ " + " + ".join(table.columns[:-1]), predict=path)
    expected = predicted(result, tmp_path)[complete]
    assert_allclose(reloaded(result, tmp_path).predictive(table[complete]).mean(), expected)

    with warnings.catch_warnings(action="ignore", category=pe.EstimationWarning):
        model = pe.GaussianClassifier().fit(table, KIND[:30])
    model.save(saved := tmp_path / "python.json")
    for found in pe.load(saved).predict_proba(table), chances(saved, path):
        assert_allclose(found, model.predict_proba(table), atol=1e-9)

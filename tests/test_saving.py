"""What both saved formats do about damage, edits, and the file that is in the way."""

import json
import os
import warnings
from contextlib import suppress
from copy import deepcopy

import numpy as np
import pytest

import ppl_estimation as pe
from ppl_estimation.conjugate.storage import dumps, provenance_of, with_provenance
from ppl_estimation.saving import LearntBatch, Provenance
from tests.released.record import answers
from tests.released.test_saved import ROWS, SECOND

WRONG = [None, "x", -1, float("nan"), [], {}, [[1]], {"x": 1}]
DAMAGED = {
    **dict.fromkeys(["normal", "categorical", "poisson-groups", "formula", "classify"]),
    **dict.fromkeys(["known-noise", "known-noises", "covariance"], ("parameters",)),
    **dict.fromkeys(["target", "formula-splines"], ("design",)),
    **dict.fromkeys(["classifier-ml", "classifier-map"], ("parameters",)),
    "classifier-gibbs": ("parameters", "drawn"),
    "classifier-declared": ("classes", "declared_type", "label_type", "columns"),
}
"""Files that have every key between them, and the keys to damage in each if not all."""
HISTORY = Provenance({"missing": ["?"]}, (LearntBatch(3, {"set": "0" * 16}),))


def places(node, path=()):
    """List the path to every key, and to the first entry of every list."""
    for key in node if isinstance(node, dict) else range(min(len(node), 1)):
        yield (*path, key)
        if isinstance(node[key], dict | list):
            yield from places(node[key], (*path, key))


def mutations(document, keys):
    """Yield the place, the old value, what is done to it, and the document after that."""
    for path in (each for each in places(document) if not keys or each[0] in keys):
        for change in [*WRONG, "remove", "rename"]:
            parent = changed = deepcopy(document)
            for key in path[:-1]:
                parent = parent[key]
            old = parent[path[-1]]
            if change == "rename" and isinstance(parent, dict):
                parent[f"{path[-1]}x"] = parent.pop(path[-1])
            elif change in ("remove", "rename"):
                del parent[path[-1]]
            else:
                parent[path[-1]] = change
            yield path, old, change, changed


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "keys"), DAMAGED.items())
def test_damage_to_any_key_is_bad_input_or_harmless(name, keys, tmp_path):
    path, faults = tmp_path / "damaged.json", []
    whole = json.loads((SECOND / "saved" / f"{name}.json").read_text())
    for place, old, change, document in mutations(whole, keys):
        path.write_text(json.dumps(document))
        try:
            found = answers(pe.load(path), ROWS)
        except pe.InputError:
            continue
        except Exception as error:
            # The test's own table may lack a column that was renamed.
            if place[0] != "columns":
                faults.append((place, change, repr(error)))
            continue
        numbers = [np.asarray(each) for each in found.values()]
        is_finite = all(np.isfinite(x).all() for x in numbers if x.dtype.kind == "f")
        is_mistyped = type(old) in (int, float) and change in ("x", [], {}, {"x": 1})
        if is_mistyped or not is_finite:
            faults.append((place, change, "was accepted"))
    assert not faults, "\n".join(map(str, faults))


@pytest.mark.parametrize("name", ["formula", "classify"])
def test_a_file_that_is_cut_short_is_bad_input(name, tmp_path):
    content = (SECOND / "saved" / f"{name}.json").read_bytes().rstrip()
    for length in np.linspace(0, len(content) - 1, 40).astype(int):
        (tmp_path / "cut.json").write_bytes(content[:length])
        with pytest.raises(pe.InputError, match=r"cut\.json"):
            pe.load(tmp_path / "cut.json")


@pytest.mark.parametrize(
    ("name", "key", "command"),
    [("classify", "label_type", ["predict"]), ("formula", "design", ["estimate", "--prior"])],
)
def test_a_command_exits_with_2_on_damage(name, key, command, cli, tmp_path):
    document = json.loads((SECOND / "saved" / f"{name}.json").read_text())
    (tmp_path / "bad.json").write_text(json.dumps(document | {key: []}))
    outcome = cli(*command, "bad.json", SECOND / "rows.csv")
    assert outcome.exit_code == 2
    assert "bad.json is damaged" in outcome.stderr
    assert key in outcome.stderr


@pytest.fixture(params=["formula", "classify"])
def fit(request):
    return pe.load(SECOND / "saved" / f"{request.param}.json")


def test_a_changed_number_is_warned_of_and_is_not_saved_over(fit, tmp_path):
    fit.save(path := tmp_path / "fit.json")
    document = json.loads(path.read_text())
    path.write_text(json.dumps(document, sort_keys=True).replace("1.0,", "1,"))
    with warnings.catch_warnings(action="error"):
        pe.load(path).save(path)
    path.write_text(edited := json.dumps(document | {"n" if "n" in document else "rows": 33}))
    with pytest.warns(pe.EstimationWarning, match="changed since it was saved"):
        pe.load(path)
    with pytest.raises(pe.InputError, match="has been edited"):
        fit.save(path)
    assert path.read_text() == edited


@pytest.mark.parametrize("content", ["a,b\n1,2\n", '{"format": "mine"}', "{", "[1]"])
def test_save_never_replaces_a_file_of_the_users(fit, content, tmp_path):
    (path := tmp_path / "mine.json").write_text(content)
    with pytest.raises(pe.InputError, match=r"mine\.json is not a saved .* another name"):
        fit.save(path)
    assert path.read_text() == content


def test_save_replaces_an_empty_file_and_its_own_kind_from_an_earlier_release(tmp_path):
    posterior, path = pe.NormalMean(0, 1, 1), tmp_path / "fit.json"
    for content in (b"", (SECOND / "saved" / "formula.json").read_bytes()):
        path.write_bytes(content)
        posterior.save(path)
        assert pe.load(path) == posterior
    path.write_bytes((SECOND / "saved" / "classify.json").read_bytes())
    with pytest.raises(pe.InputError, match="is not a saved posterior"):
        posterior.save(path)
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(pe.InputError, match="a pipe"):
        posterior.save(tmp_path / "pipe")


def test_provenance_outlasts_updates_and_saves_but_is_no_part_of_equality(tmp_path):
    plain, path = pe.NormalMean(0, 1, 1), tmp_path / "fit.json"
    with_provenance(plain, HISTORY).update([1.0]).save(path)
    assert (pe.load(path), provenance_of(pe.load(path))) == (plain.update([1.0]), HISTORY)
    path.write_text(dumps(with_provenance({"a": plain, "b": plain}, HISTORY)))
    assert provenance_of(pe.load(path)) == provenance_of(pe.load(path)["b"]) == HISTORY


def test_damage_to_the_history_is_bad_input(tmp_path):
    whole = json.loads(dumps(with_provenance(pe.NormalMean(0, 1, 1), HISTORY)))
    accepted = set()
    for place, _, change, document in mutations(whole, ["batches"]):
        (tmp_path / "fit.json").write_text(json.dumps(document))
        with suppress(pe.InputError), warnings.catch_warnings(action="ignore"):
            pe.load(tmp_path / "fit.json")
            accepted.add((place[-1], str(change)))
    removals = {each for each in accepted if each[1] in ("remove", "rename", "[]", "{}")}
    assert accepted == removals


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "command",
    ["estimate --formula b~a+colour --no-sample", "classify --label kind --columns a,colour"],
)
def test_damage_to_the_reading_options_is_bad_input_or_harmless(command, cli, tmp_path, undrawn):
    options = "--missing ? --thousands , --similar-labels merge --save fit.json"
    assert cli(*command.split(), SECOND / "rows.csv", *options.split()).exit_code == 0
    whole, path = json.loads((tmp_path / "fit.json").read_text()), tmp_path / "damaged.json"
    expected, refused = answers(pe.load("fit.json"), ROWS), 0
    for *_, document in mutations(whole, ["reading"]):
        path.write_text(json.dumps(document))
        try:
            assert answers(pe.load(path), ROWS) == expected
        except pe.InputError:
            refused += 1
    assert refused > 20


def test_a_classifier_keeps_its_reading_options_until_it_is_fitted_afresh(tmp_path):
    model, path = pe.load(SECOND / "saved" / "classify.json"), tmp_path / "fit.json"
    x = ROWS[model.feature_names_in_]
    model.partial_fit(x, ROWS.kind).save(path)
    assert json.loads(path.read_text())["reading"]["missing"] == ["NA", "?"]
    model.fit(x, ROWS.kind).save(path)
    assert "missing" not in json.loads(path.read_text()).get("reading", {})

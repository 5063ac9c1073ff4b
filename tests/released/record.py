"""What a release promises: its names, arguments, flags, JSON keys and pickles.

To record a release, run this file with that release installed.
"""

import inspect
import json
import pickle
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import typer
from scipy import stats
from typer.testing import CliRunner

import ppl_estimation as pe
from ppl_estimation.cli import app

INTERFACE = Path(__file__).with_name("interface.json")
PICKLES = Path(__file__).with_name("estimators.pickle")

Y = np.arange(40) // 10 % 2
X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)) + 3 * Y[:, None], columns=["a", "b"])
HOLED = X.mask(np.eye(40, 2, dtype=bool))
LIBRARIES = ("builtins", "sklearn")
METHODS = ("predict", "predict_proba", "score_samples", "transform")


def estimators():
    """Fit an estimator for each kind of state that one can hold."""
    known, unknown = pe.NormalMean(0, 3, 1), pe.NormalInverseWishart([0, 0], 1, 4, np.eye(2))
    labelled = {
        **{
            f"{shape} {rule} classifier": pe.GaussianClassifier(shape, rule)
            for shape in ("full", "shared", "diagonal")
            for rule in ("ml", "bayes")
        },
        "classifier with known noise": pe.GaussianClassifier("diagonal", prior=known),
        "classifier with a prior": pe.GaussianClassifier(rule="map", prior=unknown),
        **{
            f"Gibbs {draw}": pe.GibbsClassifier(random_state=0, prior=unknown, draw=draw)
            for draw in ("once", "per_row", "label")
        },
    }
    return {name: each.fit(HOLED, Y) for name, each in labelled.items()} | {
        "Fisher": pe.FisherDiscriminant().fit(X, Y),
        "PCA": pe.PCA(standardize=True).fit(X),
        "mixture": pe.GaussianMixture(2, random_state=0, n_init=1).fit(HOLED),
        "HMM": pe.GaussianHMM(2, random_state=0, n_init=1).fit(HOLED),
    }


def predictions(estimator, rows):
    return {name: getattr(estimator, name)(rows) for name in METHODS if hasattr(estimator, name)}


def results():
    """Make one of each thing that the public functions return, since attributes need instances."""
    import pymc as pm

    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), observed=0.0)
    prior, means, fitted = pe.NormalMean(0, 1, 1), [[0, 0], [1, 1]], estimators()
    verdict = pe.validate({"mu": prior.sample(1000, 0)["mu"][None] + 1}, prior)
    posteriors = [
        prior.update(X.a),
        pe.MvNormalMean.noninformative(np.eye(2)).update(X),
        pe.NormalInverseGamma.noninformative().update(X.a),
        pe.NormalInverseWishart.noninformative(2).update(X),
        pe.ConjugateRegression.noninformative(2).update(X, Y),
    ]
    truth = [stats.multivariate_normal(mean) for mean in means]
    return {type(each).__name__: each for each in [*posteriors, *fitted.values()]} | {
        "GaussianStats": pe.GaussianStats.from_data(X),
        "Verdict": verdict,
        "Verdict.findings[0]": verdict.findings[0],
        "calibrate()": pe.calibrate(prior, sampler=lambda *_: {}, replicates=1, progress=False),
        "exact_posterior()": pe.exact_posterior(model),
        "maximum_likelihood()": pe.maximum_likelihood(HOLED),
        "error_distribution()": fitted["Gibbs once"].error_distribution(X, Y, n_draws=2),
        "boundary_quadric()": pe.theory.boundary_quadric(means, [np.eye(2)] * 2),
        "error_split()": pe.theory.error_split(
            pe.GaussianClassifier(rule="ml"), truth, 20, repeats=2
        ),
        "learning_curve()": pe.theory.learning_curve(X, Y, [10], repeats=1, seed=0),
        "peaking_curve()": pe.theory.peaking_curve(means, 1, 10),
    }


def arguments(function):
    """Return {name: [kind]} for required arguments, and {name: [kind, default]} for the rest."""
    return {
        name: [each.kind.name.lower(), *[repr(each.default)] * (each.default is not each.empty)]
        for name, each in inspect.signature(function).parameters.items()
        if name != "self"
    }


def members(thing):
    """Describe the methods and attributes, except those that a library's base class provides."""
    kind = thing if inspect.isclass(thing) else type(thing)
    for name in dir(thing):
        owner = next((base for base in kind.__mro__ if name in vars(base)), kind)
        member = getattr(kind, name, None)
        sources = owner.__module__, getattr(member, "__module__", None) or owner.__module__
        if not name.startswith("_") and not any(each.startswith(LIBRARIES) for each in sources):
            is_method = inspect.isfunction(member) or inspect.ismethod(member)
            yield name, arguments(member) if is_method else None


def names():
    """Map each public name to its arguments, or to None if it is not called."""
    public = {name: getattr(pe, name) for name in pe.__all__}
    for name, module in list(public.items()):
        if inspect.ismodule(module):
            public |= {f"{name}.{each}": getattr(module, each) for each in module.__all__}
    found = {}
    for name, thing in public.items():
        is_exception = inspect.isclass(thing) and issubclass(thing, Exception)
        found[name] = arguments(thing) if callable(thing) and not is_exception else None
        if inspect.isclass(thing):
            found |= {f"{name}.{key}": value for key, value in members(thing)}
        if is_exception:
            found |= {f"{name} is a {base.__name__}": None for base in thing.__mro__[1:-2]}
    for name, thing in results().items():
        found |= {f"{name}.{key}": value for key, value in members(thing)}
    return found


def flags():
    """Map each command's flags, and the positions of its arguments, to what they take."""
    root, found = typer.main.get_command(app), {}
    for name, command in {"ppl-estimation": root, **root.commands}.items():
        positional = [each for each in command.params if each.param_type_name == "argument"]
        for each in command.params:
            words = [positional.index(each)] if each in positional else each.opts
            is_switch = getattr(each, "is_flag", False)
            takes = "nothing" if is_switch else "many" if each.multiple or each.nargs < 0 else "one"
            for word in [*words, *each.secondary_opts]:
                found[f"{name} {word}"] = f"takes {takes}, default {each.default}"
    return found


COMMANDS = [
    "calibrate family.py --replicates 60",
    "check model.py --draws draws.csv",
    "classify data.csv --label kind --predict data.csv",
    "demo",
    "estimate data.csv --by kind --no-sample",
    "estimate data.csv --columns a",
    "estimate data.csv --target b --no-sample",
    "mixture data.csv --components 2",
    "mixture data.csv --components 2 --time-series",
]
FILES = {
    "model.py": """
import pymc as pm
from scipy import stats
with pm.Model() as model:
    pm.Normal("y", pm.Normal("mu"), observed=0.0)
closed_form = {"mu": stats.norm(0, 0.5**0.5)}
""",
    "family.py": """
import ppl_estimation as pe
model = pe.NormalMean(0, 1, 1)
def sampler(x, seed):
    assert x[0] < 1.5
    return {"mu": model.sample(100, seed)["mu"][None]}
""",
}


def keys(value, path=""):
    """List the paths to all the keys of a JSON document. The entries of a list share theirs."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from keys(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from keys(item, f"{path}[]")


def result_keys(command):
    """Run a command on inputs that go wrong, so that there are findings and failures."""
    with TemporaryDirectory() as folder, chdir(folder):
        HOLED.assign(kind=np.array(["u", "v"])[Y]).to_csv("data.csv", index=False)
        mu = np.random.default_rng(0).normal(1, 1, 1000)
        pd.DataFrame({"chain": 0, "draw": range(1000), "mu": mu}).to_csv("draws.csv", index=False)
        for name, source in FILES.items():
            Path(name).write_text(source)
        outcome = CliRunner().invoke(app, command.split())
        assert outcome.exit_code in (0, 1), outcome.stderr
        return sorted(set(keys(json.loads(Path("report/result.json").read_text()))))


if __name__ == "__main__":
    record = {
        "names": names(),
        "flags": flags(),
        "keys": {command: result_keys(command) for command in COMMANDS},
    }
    # An entry to a line, so that a change to a promise shows in a diff.
    parts = {
        part: ",\n".join(f"  {json.dumps(key)}: {json.dumps(entries[key])}" for key in entries)
        for part, entries in record.items()
    }
    text = ",\n".join(f' "{part}": {{\n{lines}\n }}' for part, lines in parts.items())
    INTERFACE.write_text(f"{{\n{text}\n}}\n")
    saved = {
        name: (pickle.dumps(each), predictions(each, X)) for name, each in estimators().items()
    }
    PICKLES.write_bytes(pickle.dumps((X.to_dict("list"), saved)))

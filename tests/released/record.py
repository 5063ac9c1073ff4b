"""Record what a release saves, and the answers that it gives from each saved thing.

Run ``python record.py FOLDER`` with that release installed. A folder is never recorded again:
it stands for files that users have.
"""

import json
import pickle
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from typer.testing import CliRunner

import ppl_estimation as pe
from ppl_estimation.cli import app

METHODS = ("predict", "predict_proba", "score_samples", "transform")
NUMBERS, MIXED = ["a", "b"], ["a", "holed", "colour", "flag"]

COMMANDS = {
    "normal": "estimate --columns a",
    "known-noise": "estimate --columns a --noise-sd 1 --prior-mean 0 --prior-sd 3",
    "known-noises": "estimate --columns a,holed --noise-sd 1,2",
    "covariance": "estimate --columns a,b",
    "covariance-groups": "estimate --columns a,b --by kind,flag",
    "categorical": "estimate --columns colour --family categorical",
    "categorical-groups": "estimate --columns colour --family categorical --by kind",
    "poisson": "estimate --columns count --family poisson",
    "poisson-groups": "estimate --columns count --family poisson --by kind",
    "target": "estimate --target b --columns a,colour,flag",
    "formula": "estimate --formula b~colour*center(a)+C(dose)",
    "formula-splines": "estimate --formula log(count+1)~bs(a,df=4)+poly(b,2)+scale(dose)",
    "formula-groups": "estimate --formula b~0+a+I(a**2) --by kind",
    "classify": "classify --label kind --columns a,holed,colour,dose --categorical dose"
    " --missing NA --missing ? --similar-labels merge",
}


def table():
    rng, second = np.random.default_rng(0), np.arange(32) % 2
    a, b, holed = (rng.normal(size=(3, 32)) + second).round(2)
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "holed": np.where(np.arange(32) % 7, holed, np.nan),
            "colour": rng.choice(["red", "green", "größe"], 32),
            "flag": np.arange(32) % 4 < 2,
            "dose": rng.choice([1, 2, 5], 32),
            "count": rng.poisson(3, 32),
            "kind": np.array(["no", "yes"])[second],
        }
    )


def classifiers(rows):
    """Fit a classifier for each kind of state that one can hold."""
    wishart = pe.NormalInverseWishart([0, 0], 1, 4, np.eye(2))
    unfitted = {
        "bayes": pe.GaussianClassifier(),
        "ml": pe.GaussianClassifier("shared", "ml", class_priors={"no": 0.2, "yes": 0.8}, ddof=1),
        "map": pe.GaussianClassifier("diagonal", "map", pe.NormalInverseGamma(0, 1, 2, 3)),
        "known-noise": pe.GaussianClassifier(prior=pe.MvNormalMean.noninformative(np.eye(2))),
        "gibbs": pe.GibbsClassifier(random_state=0, n_draws=2),
        "gibbs-per-row": pe.GibbsClassifier(prior=wishart, draw="per_row", random_state=0),
        "gibbs-known": pe.GibbsClassifier("diagonal", random_state=0, prior=pe.NormalMean(0, 3, 1)),
        "gibbs-label": pe.GibbsClassifier(draw="label", random_state=np.random.default_rng(0)),
    }
    fitted = {name: each.fit(rows[MIXED], rows.kind) for name, each in unfitted.items()}
    for name, columns in {"complete": NUMBERS, "levels": ["colour", "flag"]}.items():
        for suffix, prior in {"": "auto", "-known": pe.NormalMean(0, 3, 1)}.items():
            model = pe.GibbsClassifier("diagonal", random_state=0, prior=prior)
            fitted[name + suffix] = model.fit(rows[columns], rows.kind)
    numbered = rows[NUMBERS].to_numpy(), (rows.kind == "yes").to_numpy(int)
    fitted["declared"] = pe.GaussianClassifier(class_priors=[0.5, 0.5, 0]).partial_fit(
        *numbered, classes=[0, 1, 2]
    )
    return fitted


def other_estimators(rows):
    holed = rows[["a", "holed"]]
    return {
        "fisher": pe.FisherDiscriminant().fit(rows[NUMBERS], rows.kind),
        "pca": pe.PCA(standardize=True).fit(rows[NUMBERS]),
        "mixture": pe.GaussianMixture(2, random_state=0, n_init=1).fit(holed),
        "hmm": pe.GaussianHMM(2, random_state=0, n_init=1).fit(holed),
    }


def answers(thing, rows):
    """Ask a posterior, each of a group of them, or an estimator for what it knows."""
    if isinstance(thing, dict):
        return {
            f"{label}: {key}": value
            for label, each in thing.items()
            for key, value in answers(each, rows).items()
        }
    if isinstance(thing, pe.ExactPosterior):
        summary = thing.summary()
        found = {"n": thing.n, "columns": thing.columns, "scalars": list(summary.index)}
        found |= {key: summary[key].tolist() for key in ("mean", "sd")}
        if isinstance(thing, pe.ConjugateRegression):
            found["predictive"] = thing.predictive(rows).mean().tolist()
            found["updated"] = thing.update(rows[::2]).mean.tolist()
        return found | {"log_evidence": thing.log_evidence}
    x = rows[getattr(thing, "feature_names_in_", NUMBERS)][:8]
    x = x if hasattr(thing, "feature_names_in_") else x.to_numpy()
    return {name: getattr(thing, name)(x).tolist() for name in METHODS if hasattr(thing, name)}


def run(*arguments):
    outcome = CliRunner().invoke(app, [str(each) for each in arguments])
    assert outcome.exit_code == 0, outcome.stderr


def record(folder):
    (saved := folder / "saved").mkdir(parents=True)
    table().to_csv(folder / "rows.csv", index=False)
    rows = pd.read_csv(folder / "rows.csv")
    with TemporaryDirectory() as scratch, chdir(scratch):
        shutil.copy(folder / "rows.csv", ".")
        for name, line in COMMANDS.items():
            command, *flags = line.split()
            flags += ["--no-sample"] if command == "estimate" else []
            run(command, "rows.csv", *flags, "--save", saved / f"{name}.json")
        shutil.copy(saved / "classify.json", ".")
        run("predict", "classify.json", "rows.csv", "--out", folder / "report")
    things = {f"classifier-{name}": each for name, each in classifiers(rows).items()}
    for name, each in things.items():
        each.save(saved / f"{name}.json")
    things |= other_estimators(rows) | {name: pe.load(saved / f"{name}.json") for name in COMMANDS}
    pickles = {name: pickle.dumps(each) for name, each in things.items()}
    (folder / "pickles.pickle").write_bytes(pickle.dumps(pickles))
    lines = [f' "{name}": {json.dumps(answers(each, rows))}' for name, each in things.items()]
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    import matplotlib.figure

    matplotlib.figure.Figure.savefig = lambda _, to, **__: to.write("<svg/>")
    record(Path(sys.argv[1]).resolve())

"""A model that is not the one that was derived: its inverse gamma prior is on sigma, not sigma2.

The sampler does its job, so R-hat is perfect. The check can say only that the model and the
closed form differ. Here it is the model that needs mending: see midge.py.

Data: the wing lengths of nine midges, in mm (Grogan and Wirth, 1981).

Expected verdict: disagree, caused by the closed form.
"""

import pymc as pm

import ppl_estimation as pe

wing_length = [1.64, 1.70, 1.72, 1.74, 1.82, 1.82, 1.82, 1.90, 2.08]

with pm.Model() as model:
    sigma = pm.InverseGamma("sigma", alpha=3, beta=0.05)
    pm.Deterministic("sigma2", sigma**2)
    mu = pm.Normal("mu", 1.9, sigma)
    pm.Normal("wing_length", mu, sigma, observed=wing_length)

closed_form = pe.NormalInverseGamma(mean=1.9, kappa=1, alpha=3, beta=0.05).update(wing_length)

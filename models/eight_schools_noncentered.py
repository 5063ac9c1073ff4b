"""The cure for the funnel: the posterior of eight_schools_centered.py, in other variables.

The sampler moves in theta_tilde, whose scale does not depend on tau.

Data: the effect of coaching on test scores in eight schools (Rubin, 1981).

Expected verdict: agree.
"""

import pymc as pm

effect = [28, 8, -3, 7, -1, 1, 18, 12]
standard_error = [15, 10, 16, 11, 9, 11, 10, 18]

with pm.Model(coords={"school": list("ABCDEFGH")}) as model:
    mu = pm.Normal("mu", 0, 5)
    tau = pm.HalfCauchy("tau", 5)
    theta_tilde = pm.Normal("theta_tilde", 0, 1, dims="school")
    theta = pm.Deterministic("theta", mu + tau * theta_tilde, dims="school")
    pm.Normal("y", theta, standard_error, observed=effect, dims="school")

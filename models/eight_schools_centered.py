"""The funnel: a right model that NUTS samples wrongly.

As tau shrinks, the schools' effects are squeezed together faster than the sampler's steps can
follow. It seldom visits small tau, so its draws of tau are too high. Compare
eight_schools_noncentered.py, which has the same posterior.

Data: the effect of coaching on test scores in eight schools (Rubin, 1981).

Expected verdict: disagree, caused by the draws.
"""

import pymc as pm

effect = [28, 8, -3, 7, -1, 1, 18, 12]
standard_error = [15, 10, 16, 11, 9, 11, 10, 18]

with pm.Model(coords={"school": list("ABCDEFGH")}) as model:
    mu = pm.Normal("mu", 0, 5)
    tau = pm.HalfCauchy("tau", 5)
    theta = pm.Normal("theta", mu, tau, dims="school")
    pm.Normal("y", theta, standard_error, observed=effect, dims="school")

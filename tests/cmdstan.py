"""Write draws in the full layout of CmdStan's ``sample``, with its default of six digits."""

import numpy as np

SAMPLER_COLUMNS = {
    "lp__": -7.5,
    "accept_stat__": 0.93,
    "stepsize__": 0.74,
    "treedepth__": 2,
    "n_leapfrog__": 3,
    "divergent__": 0,
    "energy__": 8.4,
}
SETTINGS = """\
# stan_version_major = 2
# stan_version_minor = 18
# model = example_model
# method = sample (Default)
#   sample
#     num_samples = {draws}
#     num_warmup = {warmup}
#     save_warmup = {saved}
#     thin = 1 (Default)
#     adapt
#       engaged = 1 (Default)
#     algorithm = hmc (Default)
#       hmc
#         engine = nuts (Default)
#         metric_file =  (Default)
# id = {chain}
# output
#   file = chain{chain}.csv
#   diagnostic_file =  (Default)
"""
ADAPTATION = """\
# Adaptation terminated
# Step size = 0.74
# Diagonal elements of inverse mass matrix:
# 1, 1, 1
"""
TIMES = (
    "# \n#  Elapsed Time: 0.02 seconds (Warm-up)\n#                0.03 seconds (Sampling)\n# \n"
)


def write_chains(folder, draws, warmup=0):
    """Write a file for each chain of {name: (chain, draw, ...)}, led by ``warmup`` rows of it."""
    folder.mkdir()
    columns = {
        ".".join([name, *(str(i + 1) for i in backwards[::-1])]): values[:, :, *backwards[::-1]]
        for name, values in draws.items()
        for backwards in np.ndindex(values.shape[:1:-1])
    }
    header = ",".join([*SAMPLER_COLUMNS, *columns]) + "\n"
    for chain, table in enumerate(np.stack(list(columns.values()), axis=-1), start=1):
        rows = [
            ",".join(f"{x:g}" for x in [*SAMPLER_COLUMNS.values(), *row]) + "\n" for row in table
        ]
        settings = SETTINGS.format(
            draws=len(rows) - warmup, warmup=warmup or 1000, saved=int(warmup > 0), chain=chain
        )
        lines = [settings, header, *rows[:warmup], ADAPTATION, *rows[warmup:], TIMES]
        (folder / f"chain{chain}.csv").write_text("".join(lines))
    return folder

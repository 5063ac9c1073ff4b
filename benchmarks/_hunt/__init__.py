"""Generated models whose posteriors are known without ppl_estimation, for `hunt.py`."""

from . import discrete, funnels, ill_posed, modes, ridges, sound

KINDS = {
    kind.name: kind
    for module in (funnels, ridges, modes, discrete, ill_posed, sound)
    for kind in module.KINDS
}

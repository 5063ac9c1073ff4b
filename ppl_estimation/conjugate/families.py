"""The list of conjugate families, by which ``load`` and ``estimate`` find them."""

from .dirichlet_categorical import DirichletCategorical
from .family import Conjugate
from .gamma_poisson import GammaPoisson
from .mv_normal_mean import MvNormalMean
from .normal_inverse_gamma import NormalInverseGamma
from .normal_inverse_wishart import NormalInverseWishart
from .normal_mean import NormalMean
from .regression import ConjugateRegression

FAMILIES: list[type[Conjugate]] = [
    NormalMean,
    MvNormalMean,
    NormalInverseGamma,
    NormalInverseWishart,
    ConjugateRegression,
    DirichletCategorical,
    GammaPoisson,
]

import pytest

from tests.conjugate.families import FAMILIES, GAUSSIAN


@pytest.fixture(params=FAMILIES)
def family(request):
    return FAMILIES[request.param]


@pytest.fixture(params=GAUSSIAN)
def gaussian(request):
    return GAUSSIAN[request.param]


@pytest.fixture
def posterior(family):
    return family.prior.update(family.data(family.rows()))

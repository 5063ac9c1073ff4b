import pytest

from tests.conjugate.families import FAMILIES


@pytest.fixture(params=FAMILIES)
def family(request):
    return FAMILIES[request.param]


@pytest.fixture
def posterior(family):
    return family.prior.update(family.data(family.rows()))

"""Every form of a generated model is right against brute force, or refused."""

from contextlib import suppress

import pytest

import ppl_estimation as pe
from benchmarks._generated.models import KINDS, draw
from benchmarks._generated.reference import TOLERANCE, error_of

pytestmark = pytest.mark.both_stacks


@pytest.mark.parametrize("kind", KINDS)
def test_generated_models(kind):
    """Problems are tried until one has an answer, so that refusing them all cannot pass."""
    for case in draw(kind, count=8, seed=0):
        truth, errors = case.truth(), {}
        for form, build in case.forms.items() if truth.error < TOLERANCE / 10 else ():
            with suppress(pe.NoExactPosterior):
                errors[form] = error_of(build, truth)
        if errors:
            assert max(errors.values()) < TOLERANCE, (case, errors)
            return
    pytest.fail("no model was answered")

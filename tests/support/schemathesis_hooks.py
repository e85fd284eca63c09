"""What schemathesis cannot learn from the schema. It loads this through SCHEMATHESIS_HOOKS."""

import re

import schemathesis
from hypothesis import strategies as st
from schemathesis.core.failures import AcceptedNegativeData
from schemathesis.openapi.checks import RejectedPositiveData

from tests.support.calls import create_png

# JSON Schema cannot say that a point lies inside the photo, that a file is an image, that a
# header was not sent before, or that a job has not expired. Any other refusal is a failure.
CONTEXT_DEPENDENT_CODES = (
    "invalid_input",
    "invalid_image",
    "idempotency_key_reused",
    "job_expired",
)

schemathesis.openapi.format("binary", st.just(create_png()))


@schemathesis.hook
def filter_failure(context, failure, case, response):
    if isinstance(failure, RejectedPositiveData):
        return response.json()["code"] not in CONTEXT_DEPENDENT_CODES
    if isinstance(failure, AcceptedNegativeData) and response.status_code in (200, 202):
        # Validation converts between scalar types on purpose: 1 and "1" for true, "2" for 2.
        return not re.search(r"in body - .*Incorrect type", failure.message)
    return True

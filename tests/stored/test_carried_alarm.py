"""An alarm that release 0.1.0 raised, across works."""

import pytest

from results.support import query, states
from spanwatch.baseline.works import declare_works
from spanwatch.pipeline import Pipeline
from stored.beam import at
from stored.test_released import window


@pytest.mark.parametrize(("first", "state"), [(32, "changed"), (24, "normal")])
def test_it_is_carried_unless_the_works_began_before_it(watching, first, state):
    with Pipeline(watching) as pipeline:
        pipeline.process(window(32, 0.93))
        declare_works(watching, "roads", start=at(first), end=at(33))
        for index in range(33, 54):
            pipeline.process(window(index, 0.95))

    assert states(watching)[-1] == state
    assert query(watching, "select action from audit") == [("acknowledge",), ("works",)]  # and no change of settings

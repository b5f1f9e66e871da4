"""The design that goes out to another FE program, and the runs of it that did not come back."""

import csv
import io
from collections.abc import Sequence
from itertools import groupby, product

import numpy as np

from spanwatch.settings.site import Deck
from spanwatch_models.arrays import Array
from spanwatch_models.parameters import Parameter
from spanwatch_models.surrogate.design import box_design, deep_design, indices_of
from spanwatch_models.surrogate.listing import Listing

FEWEST_SAMPLED_RUNS = 32
RUNS_PER_REGION = 1.6
RUNS_PER_OWN_PARAMETER = 24  # with no source, the runs must teach everything
LARGEST_RECOGNISED_DESIGN = 1024
ROUNDING = 0.006  # of a factor that was saved with two decimals


def sample(deck: Deck, regions: Sequence[Parameter], runs: int | None, deep: bool | None, seed: int | None) -> Array:
    """The factors (runs, regions). Deep losses are among them unless a girder will supply those."""
    per_region = RUNS_PER_REGION if deck.bridge else RUNS_PER_OWN_PARAMETER
    runs = runs or max(FEWEST_SAMPLED_RUNS, 8 * int(np.ceil(per_region * len(regions) / 8)))
    design = deep_design if (deck.bridge is None if deep is None else deep) else box_design
    return np.exp(design(regions, runs, np.random.default_rng(deck.model.seed if seed is None else seed)))


def design_as_csv(parameters: Sequence[Parameter], factors: Array) -> bytes:
    text = io.StringIO()
    table = csv.writer(text)
    # A leading apostrophe keeps a spreadsheet from running a name as a formula.
    table.writerow(["run", *("'" * (entry.name[0] in "=+-@") + entry.name for entry in parameters)])
    table.writerows([run, *(f"{factor:.4f}" for factor in row)] for run, row in enumerate(factors, 1))
    return text.getvalue().encode()


def missing_runs(listing: Listing, parameters: Sequence[Parameter], seed: int) -> list[int]:
    """Among numbered runs. Those after the last are known only of a design that `model sample` drew with this seed."""
    if not all(name.isdecimal() and len(name) < 10 for name in listing.names):
        return []
    numbers = [int(name) for name in listing.names]
    first, last = min(numbers), max(numbers)
    if size := _design_size(listing, numbers, parameters, seed):
        first, last = 1, size
    elif last - first > 2 * len(numbers):  # labels, such as 101, 201 and 301
        return []
    elif 0 < first <= len(numbers):
        first = 1
    return sorted(set(range(first, last + 1)) - set(numbers))


def _design_size(listing: Listing, numbers: list[int], parameters: Sequence[Parameter], seed: int) -> int | None:
    """How many runs the design had whose rows of these numbers are the listing's factors."""
    regions, rows = indices_of(parameters, "region"), np.array(numbers) - 1
    for size, design in product(range(max(numbers), LARGEST_RECOGNISED_DESIGN + 1), (box_design, deep_design)):
        drawn = design([parameters[index] for index in regions], size, np.random.default_rng(seed))
        if np.allclose(np.exp(drawn[rows]), listing.factors[:, regions], rtol=0, atol=ROUNDING):
            return size
    return None


def name_runs(numbers: Sequence[int]) -> str:
    """As in "runs 3, 7 and 29 to 32"."""
    rows = [[number for _, number in row] for _, row in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    *others, last = [str(row[0]) if len(row) == 1 else f"{row[0]} to {row[-1]}" for row in rows]
    return f"run{'s' * (len(numbers) > 1)} {', '.join(others)}{' and ' * bool(others)}{last}"

"""The default `fit` against quadrature, on the awkward problems of which the tests run a few."""

import sys
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from timing import HERE, Row

PROBLEMS, TOLERANCE = 540, 0.05


def sweep() -> Iterator[Row]:
    """Errors of the default `fit` in posterior sd, and of its sds as a share."""
    sys.path.append(str(HERE.parent / "tests"))
    from problems import awkward

    records = []
    for seed in range(PROBLEMS):
        problem = awkward(seed)
        with warnings.catch_warnings(record=True, action="always") as caught:
            post, exact = problem.fit(rng=seed), problem.exact()
        gaps = np.abs(post.coef - exact.mean) / exact.sd, np.abs(post.sd / exact.sd - 1)
        records.append((post.method, gaps[0].max(), gaps[1].max(), bool(caught)))
    table = pd.DataFrame(records, columns=["route", "mean", "sd", "warned"])
    for route, rows in *table.groupby("route"), ("all", table):
        yield {
            "route": str(route),
            "problems": str(len(rows)),
            f"means within {TOLERANCE} sd": str((rows["mean"] <= TOLERANCE).sum()),
            "worst mean": f"{rows['mean'].max():.3f} sd",
            "sds within 5%, 3.5%": "{}, {}".format(
                *((rows["sd"] <= limit).sum() for limit in (TOLERANCE, TOLERANCE / np.sqrt(2)))
            ),
            "worst sd": f"{rows['sd'].max():.1%}",
            "warned": str(rows["warned"].sum()),
        }

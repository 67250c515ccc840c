"""What is past a stated limit is refused quickly, in a process whose memory is capped."""

import json
import random
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_info
from truth import simulate

import blr

CAPPED = """
import os, resource
os.environ["OPENBLAS_NUM_THREADS"] = "1"
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
import numpy as np, pandas as pd, blr
from scipy import sparse
n = 300_000
rng = np.random.default_rng(0)
frame = pd.DataFrame(rng.normal(size=(n, 12))).add_prefix("x")
frame = frame.assign(y=np.arange(n) % 2, id=np.arange(n))
frame = frame.assign(code="c" + frame.id.astype(str), shop=frame.id % 20_000, day=frame.id % 3001)
wide = sparse.random_array((3000, 50_000), density=1e-4, rng=rng, format="csr"), frame["y"][:3000]
for call in {calls!r}:
    try:
        eval(call)
    except ValueError as error:
        print(type(error).__name__, str(error).replace("\\n", " "), flush=True)
    else:
        print("accepted", flush=True)
"""
REFUSALS = {
    "blr.mle(*wide)": "the limit is 10,000",
    "blr.firth(*wide)": "the limit is 10,000",
    "blr.discriminant(*wide)": "the limit is 10,000",
    "blr.fit(*wide, prior=blr.Horseshoe())": "the limit is 10,000",
    "blr.fit(*wide, prior='ard')": "the limit is 10,000",
    "blr.fit(*wide, method='ep')": "the limit is 10,000",
    "blr.fit(*wide, prior=blr.Flat())": "the limit is 10,000",
    "blr.fit(*wide, prior=blr.Normal(), method='laplace').cov": "The covariance would be",
    "blr.fit(*wide, prior=blr.Normal(), method='laplace').effects()": "Name the variables",
    "blr.BayesianLogisticRegression().partial_fit(*wide)": "at most 2,000",
    "blr.fit('y ~ code', frame)": "like an identifier",
    "blr.fit('y ~ C(id)', frame)": "the limit is 200,000",
    "blr.mle('y ~ C(shop)', frame)": "the limit is 10,000",
    "blr.fit('y ~ C(shop):C(day)', frame)": "the limit is 200,000",
    "blr.fit('code ~ x0', frame)": "like an identifier",
    "blr.fit('id ~ x0', frame)": "is numeric with the values",
    "blr.BayesianLogisticRegression().fit(frame[['x0']], frame['shop'])": "Is it an identifier",
    "blr.fit('y ~ (' + '+'.join(frame.columns[:12]) + ')**12', frame)": "expands to over",
    "blr.fit('y ~ poly(x0, 20):poly(x1, 20):poly(x2, 20)', frame)": "1,000,000,000 values",
    "blr.fit('y ~ bs(x0, df=1000000)', frame)": "over 100 columns",
    "blr.fit('y ~ x0', frame, draws=10**9)": "Ask for fewer draws",
    "blr.fit('y ~ x0', frame).posterior_predictive(draws=10**5)": "Ask for fewer draws",
    "blr.fit('y ~ x0', frame).to_arviz(log_likelihood=True)": "would hold over",
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_oversized_requests_are_refused_within_two_gigabytes():
    script = CAPPED.format(calls=list(REFUSALS))
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert run.returncode == 0, run.stdout[-300:] + run.stderr[-2000:]
    for (call, cause), line in zip(REFUSALS.items(), run.stdout.splitlines(), strict=True):
        assert cause in line, call


PIECES = [
    *("x", "z", "g", "y", "é", "0", "1", "2", "1e400", "-1", "99", "None", "True", "'a'"),
    *"+-*/:^()()~|,.`'\"[]{}=>%@\\",
    *("**", "==", "(1|g)", "np.", "df=", "knots=", "degree=", "levels=", "lambda:"),
    *("I(", "C(", "Q(", "bs(", "cr(", "cc(", "poly(", "scale(", "center(", "log("),
    *("contr.treatment(", "__import__(", "open("),
]


def test_no_formula_does_anything_but_fit_or_name_its_fault(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (X, y), chooser = simulate(30, 2, seed=0), random.Random(0)
    data, fitted = {"x": X[:, 0], "z": np.exp(X[:, 1]), "g": list("abc") * 10, "y": y}, 0
    seeds = [
        "x + z",
        "C( g , levels= [ 'a' ] )",
        "bs( x , df= 4 )",
        "poly( z , 2 ) * g",
        "I( x > 1 )",
        "cr( x , knots= [ 0 ] )",
        "scale( z , ddof= 1 ) : x",
        "( x + z ) ** 2",
    ]
    for _ in range(4000):
        words = chooser.choice(seeds).split()
        for _ in range(chooser.randint(1, 2)):
            place = chooser.randrange(len(words) + 1)
            words[place : place + chooser.randint(0, 1)] = [chooser.choice(PIECES)]
        with suppress(blr.InputError, blr.CollinearityError, blr.SeparationError):
            fitted += np.isfinite(blr.mle("y ~ " + " ".join(words), data).coef).all()
    assert fitted > 50 and not list(tmp_path.iterdir())


def test_a_manifest_with_any_value_changed_loads_or_is_refused(tmp_path):
    source, chooser, refused = (
        Path(__file__).parent / "saved" / "1" / "gaussian.blr",
        random.Random(0),
        0,
    )
    with zipfile.ZipFile(source) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}

    def slots(node):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            if isinstance(node[key], dict | list):
                yield from slots(node[key])

    for _ in range(300):
        manifest = json.loads(members["manifest.json"])
        places = list(slots(manifest))
        (node, key), (other, other_key) = chooser.choice(places), chooser.choice(places)
        node[key] = chooser.choice(
            [None, -1, 10**18, "eval", [], {}, json.loads(json.dumps(other[other_key]))]
        )
        with zipfile.ZipFile(tmp_path / "changed.blr", "w") as archive:
            for name, content in (members | {"manifest.json": json.dumps(manifest)}).items():
                archive.writestr(name, content)
        try:
            assert isinstance(blr.load(tmp_path / "changed.blr"), blr.Posterior)
        except blr.FileFormatError:
            refused += 1
    assert refused > 100


def one_of_each(seed):
    X, y = simulate(150_000 if seed % 2 else 300, 8, seed)
    fits = (
        blr.mle(X, y),
        blr.fit(X, y, rng=seed),
        blr.BayesianLogisticRegression().fit(X, y).posterior_,
    )
    return np.array([each.coef for each in fits])


def test_fits_running_together_give_their_serial_answers_and_restore_blas():
    serial = [one_of_each(seed) for seed in range(6)]
    before = threadpool_info()
    with ThreadPoolExecutor(6) as pool:
        assert np.array_equal(list(pool.map(one_of_each, range(6))), serial)
    with joblib.Parallel(2, backend="loky") as parallel:
        assert np.array_equal(parallel(map(joblib.delayed(one_of_each), range(6))), serial)
    assert threadpool_info() == before

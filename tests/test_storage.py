import datetime
import io
import json
import pickle
import zipfile
from contextlib import suppress
from decimal import Decimal
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from saved_results import MAKERS, answers, columns, people
from truth import simulate

import blr
from blr.api.storage import VERSION

FIXTURES = sorted((Path(__file__).parent / "saved").glob("*/*.blr"))


@cache
def made(name):
    return MAKERS[name]()


def reloaded(result, folder):
    result.save(folder / "model.blr")
    return blr.load(folder / "model.blr")


@pytest.mark.parametrize("name", MAKERS)
def test_every_result_survives_saving_and_pickling(name, tmp_path):
    result = made(name)
    shown = repr(result)
    for twin in reloaded(result, tmp_path), pickle.loads(pickle.dumps(result)):
        assert type(twin) is type(result) and repr(twin) == shown
        assert answers(name, twin) == answers(name, result)
        assert answers(name, reloaded(twin, tmp_path)) == answers(name, result)
        if isinstance(result, blr.Posterior):
            assert (
                np.array_equal(twin.draws, result.draws) and twin.diagnostics == result.diagnostics
            )


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_files_from_every_format_version_open_whole(path):
    result, expected = blr.load(path), json.loads((path.parent / "answers.json").read_text())
    for key, value in answers(path.stem, result).items():
        np.testing.assert_allclose(value, expected[path.stem][key], rtol=1e-6, atol=1e-9)
    if path.stem in ("gaussian", "sampled", "softmax", "groups", "estimate", "firth"):
        assert np.isfinite(result.effects("x", data=people())).all(axis=None)


def test_there_is_a_fixture_for_every_kind():
    assert {path.stem for path in FIXTURES if path.parent.name == str(VERSION)} == set(MAKERS)


def test_jobs_that_need_rows_ask_for_them(tmp_path):
    post = reloaded(made("softmax"), tmp_path)
    for job in post.loo, post.effects, lambda: post.update(people()):
        with pytest.raises(blr.InputError, match="data="):
            job()
    assert post.effects(data=people()).equals(made("softmax").effects())


def test_no_rows_are_saved(tmp_path):
    X, y = simulate(100_000, 3, seed=0)
    for result in blr.mle(X, y), blr.fit(X, y), blr.elastic_net(X, y, penalties=0.01):
        result.save(tmp_path / "model.blr")
        assert (tmp_path / "model.blr").stat().st_size < 20_000


@pytest.mark.parametrize(
    "labels",
    [
        (False, True),
        (-1, 2**70),
        (0.5, np.inf),
        ("<b>\u0000é\ud800", "a\nb"),
        (b"a", b"\xff"),
        (Decimal("1.5"), Decimal("2.5")),
        (datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)),
        tuple(pd.date_range("2020", periods=2, tz="Europe/Paris")),
        tuple(pd.period_range("2020", periods=2, freq="M")),
        tuple(pd.to_timedelta(["1D", "2D"])),
    ],
    ids=lambda labels: type(labels[0]).__name__,
)
def test_labels_keep_their_values(labels, tmp_path):
    column = pd.Categorical.from_codes([0, 1, 1, 0, 1], pd.Index(labels, dtype=object))
    post = blr.fit("y ~ g", {"y": column, "g": column[::-1]}, method="laplace")
    twin = reloaded(post, tmp_path)
    assert twin.classes == post.classes
    assert np.array_equal(twin.predict_proba({"g": column}), post.predict_proba({"g": column}))


def test_a_failed_save_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    path = tmp_path / "model.blr"
    made("gaussian").save(path)
    path.chmod(0o600)
    before = path.read_bytes()

    def full_disk(*_, **__):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(np, "save", full_disk)
        made("firth").save(path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]
    made("firth").save(path)
    assert path.stat().st_mode & 0o777 == 0o600
    with pytest.raises(FileNotFoundError, match="folder"):
        made("firth").save(tmp_path / "missing" / "model.blr")


def rewritten(path, edit=lambda text: text, **members):
    """Write a copy of the Gaussian fixture with its manifest edited and some members replaced."""
    with (
        zipfile.ZipFile(FIXTURES[0].with_stem("gaussian")) as old,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        contents = {name: old.read(name) for name in old.namelist()}
        contents["manifest.json"] = edit(contents["manifest.json"].decode())
        for name, content in (contents | members).items():
            new.writestr(name, content)
    return path


def test_foreign_newer_and_oversized_files_are_named(tmp_path):
    path = tmp_path / "model.blr"
    assert blr.load(rewritten(path)).method == "ep"
    with pytest.raises(blr.FileFormatError, match="version 99.*upgrade"):
        blr.load(rewritten(path, lambda text: text.replace('"version": 1', '"version": 99')))
    with pytest.raises(blr.FileFormatError, match="would unpack"):
        blr.load(rewritten(path, **{"0.npy": bytes(10**8)}))
    np.savez(tmp_path / "arrays.npz", a=[1])
    with pytest.raises(blr.FileFormatError, match="not a saved blr result"):
        blr.load(tmp_path / "arrays.npz")
    for content in b"", b"a,b\n1,2\n", pickle.dumps(made("firth")):
        path.write_bytes(content)
        with pytest.raises(blr.FileFormatError, match="not a saved blr result"):
            blr.load(path)


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_loading_runs_no_code(tmp_path):
    path, marker, pickled = tmp_path / "model.blr", tmp_path / "ran", io.BytesIO()
    np.save(pickled, np.array([Touches(marker)]))
    with pytest.raises(blr.FileFormatError):
        blr.load(rewritten(path, **{"0.npy": pickled.getvalue()}))
    for old, new in [
        ('"record": "Schema"', '"record": "Popen"'),
        ('"value": "tuple"', '"value": "eval"'),
        ('"operation": "bs"', '"operation": "eval"'),
        ('["df", 4]', '["df", 4000000]'),
        ('["df", 4]', '["_context", 4]'),
        ('"method": "ep"', '"method": "ep", "save": 1'),
    ]:
        with pytest.raises(blr.FileFormatError):
            blr.load(rewritten(path, lambda text, old=old, new=new: text.replace(old, new)))
    assert not marker.exists()


def test_truncated_and_corrupted_files_are_refused_or_unharmed(tmp_path):
    whole, path, rng = (
        FIXTURES[0].with_stem("gaussian").read_bytes(),
        tmp_path / "model.blr",
        np.random.default_rng(0),
    )
    expected = answers("gaussian", blr.load(FIXTURES[0].with_stem("gaussian")))
    for size in rng.integers(len(whole), size=40):
        path.write_bytes(whole[:size])
        with pytest.raises(blr.FileFormatError, match="truncated"):
            blr.load(path)
    for place in rng.integers(len(whole), size=150):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x11]) + whole[place + 1 :])
        with suppress(blr.FileFormatError):
            assert answers("gaussian", blr.load(path)) == expected


@pytest.mark.parametrize("name", ["gaussian", "softmax", "groups", "wide", "iterative"])
def test_a_posterior_from_version_1_can_be_updated_and_saved_again(name, tmp_path):
    old = blr.load(FIXTURES[0].with_stem(name))
    rows = (columns(), np.arange(12) % 2) if name == "wide" else people()
    assert reloaded(old.update(rows, data=rows), tmp_path).nobs == 2 * old.nobs
    assert answers(name, reloaded(old, tmp_path)) == answers(name, old)

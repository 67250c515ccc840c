"""A table saved as people save it gives the clean fit, or an error that names the cause."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

import blr

RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "dose": RNG.uniform(500, 3000, 200).round(1),
        "site": RNG.choice(["Köln", "Lyon", "Oslo"], 200),
        "smoker": RNG.random(200) < 0.4,
    }
)
CLEAN["ill"] = np.where(RNG.logistic(size=200) < CLEAN["dose"] / 1000 - 2, "yes", "no")
FORMULA = "ill ~ dose + site + smoker"


def saved(frame=CLEAN, **options):
    return frame.to_csv(**{"index": False} | options)


def with_cell(column, text, row=150):
    frame = CLEAN.astype(object)
    frame.loc[row, column] = text
    return saved(frame)


def with_column(column, change):
    return saved(CLEAN.assign(**{column: CLEAN[column].map(change)}))


HARMLESS = {
    "plain": saved(),
    "windows line ends": saved(lineterminator="\r\n"),
    "byte order mark": "\ufeff" + saved(),
    "index column": saved(index=True),
    "everything quoted": saved(quoting=1),
    "no last newline": saved().rstrip(),
    "columns reordered": saved(CLEAN[CLEAN.columns[::-1]]),
    "exponents": saved(float_format="%.6E"),
    "R's booleans": with_column("smoker", {True: "TRUE", False: "FALSE"}.get),
    "yes and no": with_column("smoker", {True: "Y", False: "N"}.get),
    "1 and 2": with_column("smoker", {True: 2, False: 1}.get),
    "outcome as 0.0 and 1.0": with_column("ill", {"yes": 1.0, "no": 0.0}.get),
    "outcome capitalised": with_column("ill", str.upper),
    "trailing commas": saved().replace("\n", ",\n"),
}
HAZARDS = {  # and what an error must mention
    "semicolons": (saved(sep=";"), "separator"),
    "tabs": (saved(sep="\t"), "separator"),
    "spaces after commas": (saved().replace(",", ", "), "' ill'|' site'|' smoker'"),
    "decimal commas": (with_column("dose", lambda value: str(value).replace(".", ",")), "dose"),
    "thousands marks": (with_column("dose", "{:,.1f}".format), "dose"),
    "currency": (with_column("dose", "${}".format), "dose"),
    "units": (with_column("dose", "{} mg".format), "dose"),
    "blank last line": (saved() + "\n", "row 200"),
    "empty rows": (saved() + ",,,\n,,,\n", "row 200"),
    "header repeated": (saved() + saved(), "'dose'|'ill'"),
    "totals row": (saved() + "350000.0,Total,,\n", "row 200"),
    "title row": ("Study data,,,\n" + saved(), "no column"),
    "stray space": (with_cell("site", "Oslo "), "'Oslo '"),
    "stray case": (with_cell("ill", "Yes"), "'Yes'"),
    "decomposed accent": (with_cell("site", "Ko\u0308ln"), "Unicode"),
    **{
        f"{text!r} for {column}": (with_cell(column, text, 5), column)
        for column in CLEAN
        for text in ("", "NA", "N/A", "?", ".", "-", "#N/A", "#DIV/0!", "NULL")
    },
    "infinity": (with_cell("dose", "inf"), "dose"),
    "below a limit": (with_cell("dose", "<500", 5), "dose"),
}
readers = pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv], ids=["pandas", "polars"])


def assert_clean_fit(frame):
    post, clean = (blr.fit(FORMULA, each, method="laplace") for each in (frame, CLEAN))
    np.testing.assert_allclose(post.predict_proba(frame), clean.predict_proba(CLEAN), rtol=1e-9)


@readers
@pytest.mark.parametrize("name", HARMLESS)
def test_harmless_differences_change_nothing(name, read):
    assert_clean_fit(read(io.BytesIO(HARMLESS[name].encode())))


@readers
@pytest.mark.parametrize("name", HAZARDS)
def test_hazards_give_the_clean_fit_or_are_named(name, read):
    text, cause = HAZARDS[name]
    try:
        frame = read(io.BytesIO(text.encode()))
    except pl.exceptions.ComputeError:
        pytest.skip("the reader refuses it")
    try:
        assert_clean_fit(frame)
    except blr.InputError as error:
        assert pd.Series([str(error)]).str.contains(cause).item(), error

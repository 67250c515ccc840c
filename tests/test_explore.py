import re
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from saved_results import people

import blr
from blr.explore.samplers import polyagamma_density

NAMES = [name for name in blr.explore.__all__ if name not in ("Explorer", "model")]
NBS = Path(__file__).parent.parent / "nbs"


def ends(control):
    """A slider's least and greatest values, or a menu's first and last."""
    if hasattr(control, "min"):
        return control.min, control.max
    return [
        each[1] if isinstance(each, tuple) else each
        for each in (control.options[0], control.options[-1])
    ]


@pytest.mark.parametrize("name", NAMES)
def test_every_corner_of_the_controls_gives_a_sensible_caption(name):
    explorer = getattr(blr.explore, name)()
    captions = set()
    for corner in product(*map(ends, explorer.controls.values())):
        captions.add(explorer._draw(Figure(), **dict(zip(explorer.controls, corner, strict=True))))
    assert len(captions) > 1 and not any(re.search(r"\bnan\b", caption) for caption in captions)


def test_every_chapter_has_a_widget_with_a_still_before_it():
    chapters = re.findall(
        r"\| \d+ \| \[.*?\]\((\S+?)\)", (NBS / "index.ipynb").read_text(encoding="utf-8")
    )
    used = set()
    for chapter in (each for each in chapters if not each.startswith("case_studies")):
        text = (NBS / chapter).read_text(encoding="utf-8")
        stills, live = (
            re.findall(rf'blr\.explore\.(\w+)\(\){end}"', text) for end in (r"\.still\(\)", "")
        )
        assert stills == live != [] and "## Exercises" in text and "Where " in text, chapter
        used.update(live)
    assert used == set(NAMES)


def test_your_own_model_has_a_control_for_each_predictor_and_shows_its_prediction():
    frame = (
        people()
        .rename(columns={"year": "<i>$year$"})
        .assign(y=lambda rows: "<b>" + rows["y"], t=0.3)
    )
    post = blr.fit(
        "y ~ bs(x, df=4) + `<i>$year$` + band + (1|g)", frame, offset="t", draws=400, rng=0
    )
    explorer = blr.explore.model(post, level=0.8)
    controls = {control.description: control for control in explorer.controls.values()}
    assert set(controls) == {"x", "<i>$year$", "band", "g", "curve along"}
    for control in controls.values():
        for value in ends(control):
            control.value = value
    row = {name: [control.value] for name, control in controls.items()} | {"t": [0.3]}
    chance, (low, high) = post.predict_proba(row)[0, 1], post.predict_interval(row, level=0.8)[0]
    assert f"&lt;b&gt;yes: {chance:.1%} ({low:.1%} to {high:.1%})" in explorer.caption.value


def test_the_polyagamma_density_has_the_right_mass_and_mean():
    omega = np.linspace(1e-4, 6, 60_001)
    density = polyagamma_density(omega, 2.5, 1.5)
    assert np.trapezoid([density, omega * density], omega) == pytest.approx(
        [1, 2.5 * np.tanh(0.75) / 3]
    )

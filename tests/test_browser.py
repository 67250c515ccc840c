"""Every widget, in headless Chromium, on a real kernel. It needs Chromium on the PATH."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from urllib.error import URLError
from urllib.request import ProxyHandler, build_opener

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

import blr

CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
NAMES = [name for name in blr.explore.__all__ if name != "Explorer"]
OWN_FIT = 'blr.fit("vote ~ age + selfLR + C(educ)", blr.datasets.anes96())'


@pytest.fixture
def served(tmp_path):
    """The address of a page that shows every widget."""
    sources = [
        "import blr",
        *(f"blr.explore.{name}({OWN_FIT * (name == 'model')})" for name in NAMES),
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    notebook.metadata.kernelspec = {
        "name": "python3",
        "display_name": "python3",
        "language": "python",
    }
    nbformat.write(notebook, tmp_path / "widgets.ipynb")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port, token = probe.getsockname()[1], secrets.token_hex()
    command = [
        "voila",
        "widgets.ipynb",
        "--no-browser",
        "--Voila.ip=127.0.0.1",
        f"--port={port}",
        f"--token={token}",
    ]
    with subprocess.Popen([sys.executable, "-m", *command], cwd=tmp_path) as server:
        try:
            for _ in range(600):
                with (
                    suppress(URLError),
                    build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/login"),
                ):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/?token={token}"
        finally:
            server.terminate()


@pytest.mark.skipif(not (CHROMIUM or os.environ.get("CI")), reason="needs Chromium")
def test_moving_a_control_changes_every_widgets_picture(served):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(
            viewport={"width": 1000, "height": 800}
        )
        page.route(lambda url: "//127.0.0.1:" not in url, lambda route: route.abort())
        page.goto(served, timeout=180_000)
        boxes = page.locator(".widget-vbox")
        expect(boxes).to_have_count(len(NAMES), timeout=180_000)
        for name, box in zip(NAMES, boxes.all(), strict=True):
            picture, handle = box.locator("img.widget-image"), box.locator(".noUi-handle").first
            box.scroll_into_view_if_needed()
            before = picture.screenshot(), picture.get_attribute("src")
            place = handle.bounding_box()
            handle.hover()
            page.mouse.down()
            page.mouse.move(place["x"] - 60, place["y"], steps=3)
            if handle.bounding_box()["x"] == place["x"]:  # it was already at the left end
                page.mouse.move(place["x"] + 60, place["y"], steps=3)
            page.mouse.up()
            expect(picture, name).not_to_have_attribute("src", before[1], timeout=60_000)
            assert picture.screenshot() != before[0], name
            if folder := os.environ.get("BLR_SCREENSHOTS"):
                box.screenshot(path=f"{folder}/{name}.png")

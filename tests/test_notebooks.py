import json
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parent.parent
NOTEBOOKS = sorted(
    path
    for path in (ROOT / "nbs").rglob("*.ipynb")
    if not any(part.startswith((".", "_")) for part in path.relative_to(ROOT).parts)
)
every_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


@every_notebook
def test_notebook_runs_without_errors_or_warnings(path):
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": path.parent}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [out.text for out in outputs if "Warning: " in out.get("text", "")]
    assert '"output_type": "error"' not in json.dumps(notebook.metadata.get("widgets", {}))


@every_notebook
def test_links_between_notebooks_lead_somewhere(path):
    cells = nbformat.read(path, as_version=4).cells
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    targets = [text.split(")")[0].split("#")[0] for text in prose.split("](")[1:]]
    assert not [t for t in targets if t.endswith(".ipynb") and not (path.parent / t).exists()]


def modules(root):
    paths = (path for path in (root / "blr").rglob("*.py") if path.name != "__init__.py")
    return {path.relative_to(root): path.read_text(encoding="utf-8") for path in paths}


def test_the_package_is_what_the_notebooks_export(tmp_path):
    shutil.copytree(ROOT / "nbs", tmp_path / "nbs")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    export = shutil.which("nbdev-export", path=Path(sys.executable).parent)
    subprocess.run([export], cwd=tmp_path, check=True)
    assert modules(tmp_path) == modules(ROOT), "run `make export`"

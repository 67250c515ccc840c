"""Lay the notebooks, the manual and an API reference out as a Quarto project in `_proc/`.

The pages use the notebooks' saved outputs, so nothing is run.
"""

import inspect
import re
import shutil
from functools import cached_property
from pathlib import Path
from typing import Any

import nbformat
import yaml
from numpydoc.docscrape import NumpyDocString

import blr

ROOT = Path(__file__).resolve().parent.parent
PROJECT = ROOT / "_proc"
LONGEST_OPEN_CELL = 45  # lines: longer library code starts folded
MANUAL = """switching data posterior hierarchical checking estimates effects figures estimator large
saving benchmarks architecture contributing"""


def folded(source: str, summary: str) -> str:
    """Make a cell start closed."""
    return f'#| code-fold: true\n#| code-summary: "{summary}"\n{source}'


def page_source(source: str) -> str | None:
    """Translate nbdev's directives in one code cell for Quarto, or return None to leave it out."""
    directive, _, code = source.partition("\n")
    if directive.startswith(("#| hide", "#| default_exp")):
        return None
    if directive == "#| export":
        return folded(code, "Imports")
    if directive == "#| exports":
        names = ", ".join(re.findall(r"^(?:def|class) (\w+)", code, re.MULTILINE))
        return (
            folded(code, f"The code of {names or 'these tables'}")
            if code.count("\n") > LONGEST_OPEN_CELL
            else code
        )
    return (
        f"{code}  # run this in Jupyter to move the controls"
        if directive == "#| eval: false"
        else source
    )


def write_notebook(path: Path) -> None:
    """Copy a notebook, with its first cell's title and summary as the page's own."""
    notebook = nbformat.read(path, as_version=4)
    heading, *cells = notebook.cells
    title, summary = (text[2:] for text in heading.source.split("\n\n"))
    front_matter = yaml.safe_dump({"title": title, "subtitle": summary}, allow_unicode=True)
    notebook.cells = [nbformat.v4.new_raw_cell(f"---\n{front_matter}---")]
    for cell in cells:
        cell.source = page_source(cell.source) if cell.cell_type == "code" else cell.source
        if cell.source is not None:
            notebook.cells.append(cell)
    target = PROJECT / path.relative_to(ROOT / "nbs")
    target.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, target)


def entry(name: str, thing: Any, level: int) -> str:
    """Describe one function, class or property from its docstring."""
    is_property = isinstance(thing, property | cached_property)
    doc, lines = NumpyDocString(inspect.getdoc(thing) or ""), [f"{'#' * level} {name} {{#{name}}}"]
    made_by_blr = inspect.isclass(thing) and not (
        doc["Parameters"] or thing.__module__.endswith("priors")
    )
    if not (is_property or made_by_blr):
        parameters = inspect.signature(thing).parameters.values()
        bare = inspect.Signature(
            [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
        )
        lines.append(f"```python\n{name.rpartition('.')[2]}{bare}\n```")
    lines += [" ".join(doc["Summary"]), "\n".join(doc["Extended Summary"])]
    for section in "Parameters", "Attributes", "Returns", "Raises":
        items = [
            f"- `{item.name or item.type}`{f' ({item.type})' * bool(item.name and item.type)}"
            f"{': ' * bool(item.desc)}{' '.join(item.desc)}"
            for item in doc[section]
        ]
        lines += [f"**{section}**", "\n".join(items)] * bool(items)
    lines += ["```python\n" + "\n".join(doc["Examples"]) + "\n```"] * bool(doc["Examples"])
    if inspect.isclass(thing):
        lines += [
            entry(f"{name}.{key}", member, level + 1) for key, member in own_members(thing).items()
        ]
    return "\n\n".join(filter(None, lines))


def own_members(kind: type) -> dict[str, Any]:
    """A class's public methods and properties, less those that another entry lists."""
    members: dict[str, Any] = {}
    for base in kind.__mro__:
        if not base.__module__.startswith("blr") or (
            base is not kind and base.__name__ in blr.__all__
        ):
            break
        members = dict(vars(base)) | members
    internal = "on", "overall_scale"  # of priors
    return {
        key: member
        for key, member in sorted(members.items())
        if key[0] != "_"
        and key not in internal
        and (inspect.isfunction(member) or isinstance(member, property))
        and "request" not in key
    }


def write_reference() -> list[str]:
    """Write a page for each part of the public interface, and return their paths."""
    public = {name: getattr(blr, name) for name in blr.__all__}
    classes = {name: each for name, each in public.items() if inspect.isclass(each)}
    priors = {name: each for name, each in classes.items() if each.__module__.endswith("priors")}
    errors = {name: each for name, each in classes.items() if issubclass(each, Exception)}
    pages = {
        "Functions": {name: each for name, each in public.items() if inspect.isfunction(each)},
        "Priors": priors,
        "Results": {name: each for name, each in classes.items() if name not in priors | errors},
        "Figures": {f"plot.{name}": getattr(blr.plot, name) for name in blr.plot.__all__},
        "Widgets": {f"explore.{name}": getattr(blr.explore, name) for name in blr.explore.__all__},
        "Datasets": {
            f"datasets.{name}": getattr(blr.datasets, name) for name in ("anes96", "iris", "orings")
        },
        "Errors": errors,
    }
    (PROJECT / "reference").mkdir()
    for title, things in pages.items():
        body = "\n\n".join(entry(name, thing, 2) for name, thing in things.items())
        (PROJECT / "reference" / f"{title.lower()}.md").write_text(
            f"---\ntitle: {title}\n---\n\n{body}\n", encoding="utf-8"
        )
    return [f"reference/{title.lower()}.md" for title in pages]


def write_manual() -> list[str]:
    """Copy the manual, with its links leading to the site's own pages, and return their paths."""
    (PROJECT / "manual").mkdir()
    paths = [*(ROOT / "docs" / f"{name}.md" for name in MANUAL.split()), ROOT / "CHANGELOG.md"]
    for path in paths:
        text = path.read_text(encoding="utf-8").replace("](../nbs/", "](../").replace("\\|", "|")
        (PROJECT / "manual" / path.name).write_text(text, encoding="utf-8")
    return [f"manual/{path.name}" for path in paths]


def reading_order() -> dict[str, list[str]]:
    """The chapters of each part, as the opening page lists them."""
    cells = nbformat.read(ROOT / "nbs" / "index.ipynb", as_version=4).cells
    contents = next(cell.source for cell in cells if cell.source.startswith("## Reading order"))
    parts = (part.partition("\n") for part in contents.split("\n### ")[1:])
    return {
        title: re.findall(r"^\| \d+ \|.*?\]\((\S+?)\)", rows, re.MULTILINE)
        for title, _, rows in parts
    }


def main() -> None:
    """Write the whole project."""
    shutil.rmtree(PROJECT, ignore_errors=True)
    notebooks = sorted(
        path for path in (ROOT / "nbs").rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts
    )
    for path in notebooks:
        write_notebook(path)
    sections, front = reading_order(), ["index.ipynb", "gallery.ipynb"]
    listed = {*front, *(page for pages in sections.values() for page in pages)}
    appendices = [
        page
        for path in notebooks
        if (page := path.relative_to(ROOT / "nbs").as_posix()) not in listed
    ]
    sections |= {
        "Manual": write_manual(),
        "API reference": write_reference(),
        "Appendices": appendices,
    }
    contents = [
        *front,
        *({"section": title, "contents": pages} for title, pages in sections.items()),
    ]
    sidebar = {"style": "docked", "search": True, "collapse-level": 1, "contents": contents}
    look = {
        "theme": "default",
        "toc": True,
        "toc-depth": 2,
        "html-math-method": "mathml",
        "css": "site.css",
        "code-overflow": "wrap",
    }
    settings = {
        "project": {"type": "website", "output-dir": "../_docs"},
        "website": {"title": "blr", "page-navigation": True, "sidebar": sidebar},
        "format": {"html": look | {"grid": {"body-width": "900px"}}},
        "execute": {"enabled": False},
    }
    (PROJECT / "_quarto.yml").write_text(yaml.safe_dump(settings), encoding="utf-8")
    shutil.copy(Path(__file__).with_name("site.css"), PROJECT)


if __name__ == "__main__":
    main()

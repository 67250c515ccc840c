"""Time a call, here or in a peer's environment."""

import importlib
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
OPTIMISERS = "scikit-learn", "statsmodels", "glum"
type Row = dict[str, str]


class Timed(NamedTuple):
    """A call's median time in seconds, and what it returned."""

    seconds: float
    result: Any


def once(call: Callable[..., Any], *arguments: Any) -> Timed:
    """Time one call."""
    started = time.perf_counter()
    result = call(*arguments)
    return Timed(time.perf_counter() - started, result)


def timed(call: Callable[[], Any], budget: float = 1.0) -> Timed:
    """Warm up, then take the median of at least three calls."""
    result, times = call(), []
    while len(times) < 3 or sum(times) < budget:
        times.append(once(call).seconds)
    return Timed(median(times), result)


def ms(seconds: float) -> str:
    """Format a time."""
    return f"{1000 * seconds:,.{2 if seconds < 0.01 else 0}f} ms"


def versus(ours: Timed, peer: Timed) -> str:
    """Format a peer's time, with its ratio to ours."""
    return f"{ms(peer.seconds)} ({peer.seconds / ours.seconds:.1f}x)"


def python_of(environment: str) -> Path:
    """Return the interpreter of a peer's environment, or for "blr" our own."""
    if environment == "blr":
        return Path(sys.executable)
    return HERE.parent / ".venv" / "peers" / environment / "bin" / "python"


def ask(environment: str, function: str, *arguments: Any) -> Any:
    """Call `module.function` in a fresh process of another environment."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "call")
        path.write_bytes(pickle.dumps((function, arguments)))
        serve = "import timing; timing.answer()"
        subprocess.run([python_of(environment), "-c", serve, path], cwd=HERE, check=True)
        return pickle.loads(path.read_bytes())


def ask_each(environments: Iterable[str], function: str, *arguments: Any) -> dict[str, Any]:
    """Ask several peers, each told its own name. One that is not accurate enough is left out."""
    answers = {name: ask(name, function, name, *arguments) for name in environments}
    return {name: answer for name, answer in answers.items() if answer is not None}


def answer() -> None:
    """Be the other end of `ask`."""
    path = Path(sys.argv[1])
    name, arguments = pickle.loads(path.read_bytes())
    module, function = name.split(".")
    path.write_bytes(pickle.dumps(getattr(importlib.import_module(module), function)(*arguments)))

"""Running a study's tasks, each at most once: results are cached by all that they depend on."""

import hashlib
import logging
import platform
from collections.abc import Callable, Hashable, Mapping
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import msgspec

import canwarden
from canwarden.codegen.toolchain import C_ROOT, cache_dir, read_sources
from canwarden.errors import InputError
from canwarden.files import write_atomically
from canwarden.workers import Workers

logger = logging.getLogger(__name__)

Key = TypeVar("Key", bound=Hashable)

_LIBRARIES = ("canwarden", "numpy", "scipy", "scikit-learn", "unicorn", "ziglang")
_NO_EFFECT = ("cli", "report")  # packages that only present results


def versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES} | {"Python": platform.python_version()}


@cache
def code_digest() -> str:
    """Changes whenever the code that computes results does, released or not."""
    package = Path(canwarden.__file__).parent
    files = {path.relative_to(package): path for path in package.rglob("*.py")}
    texts = {
        name.as_posix(): path.read_text("utf-8")
        for name, path in files.items()
        if name.parts[0] not in _NO_EFFECT
    }
    texts |= read_sources([C_ROOT / "include", C_ROOT / "firmware", package / "emulator"])
    libraries = [version(name) for name in _LIBRARIES]
    return hashlib.sha256(msgspec.json.encode([libraries, texts], order="sorted")).hexdigest()[:16]


class Runner:
    """A task is a `partial` of a module-level function, whose arguments and result msgspec can encode."""

    def __init__(self, workers: Workers) -> None:
        self.workers = workers
        self.failures: list[str] = []
        self.reused = self.computed = 0

    def fail(self, message: str) -> None:
        if message not in self.failures:
            self.failures.append(message)
            logger.warning(message)

    def run(self, what: str, tasks: Mapping[Key, partial[Any]]) -> dict[Key, Any]:
        """The result of each task that worked. Those that met bad input are noted in `failures`."""
        paths = {key: _cache_path(task) for key, task in tasks.items()}
        distinct = {paths[key]: task for key, task in tasks.items()}
        results = {path: _recall(path, task.func) for path, task in distinct.items()}
        pending = [path for path, result in results.items() if result is None]
        self.reused += len(distinct) - len(pending)
        self.computed += len(pending)
        errors = {}
        perform = partial(_perform, code_digest())
        for index, result in self.workers.as_finished(perform, [distinct[path] for path in pending], what):
            if isinstance(result, InputError):
                errors[index] = f"{what}: {result}"
            else:
                write_atomically(pending[index], msgspec.msgpack.encode(result))
                results[pending[index]] = result
        for index in sorted(errors):
            self.fail(errors[index])
        return {key: results[path] for key, path in paths.items() if results[path] is not None}


def _cache_path(task: partial[Any]) -> Path:
    recipe = msgspec.msgpack.encode([task.func.__module__, task.func.__name__, task.args, task.keywords])
    return cache_dir() / "study" / code_digest() / hashlib.sha256(recipe).hexdigest()[:32]


def _recall(path: Path, function: Callable[..., Any]) -> Any:
    try:
        return msgspec.msgpack.decode(path.read_bytes(), type=get_type_hints(function)["return"])
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def _perform(expected_digest: str, task: partial[Any]) -> Any:
    from threadpoolctl import threadpool_limits

    if code_digest() != expected_digest:
        raise InputError(
            f"the worker on {platform.node()} has another version of canwarden or of its libraries"
        )
    with threadpool_limits(1):  # the order of a threaded sum varies, and with it the last digits
        return task()

"""The C compiler, the C sources that ship with the package, and the cache of what they build."""

import hashlib
import importlib.util
import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import platformdirs

from canwarden.errors import InputError
from canwarden.files import write_atomically
from canwarden.progress import progress

_PACKAGE = Path(__file__).parents[1]
# A wheel carries include/ and firmware/ inside the package; a checkout has them at its top.
C_ROOT = _PACKAGE / "_c" if (_PACKAGE / "_c").is_dir() else _PACKAGE.parents[1]

WARNINGS = ("-std=c99", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror")
_LIBRARY_SUFFIX = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")


class CompileError(InputError):
    """The compiler refused; `output` is all that it said."""

    def __init__(self, output: str) -> None:
        lines = output.strip().splitlines() or ["no reason given"]
        cause = next((line for line in lines if "error" in line), lines[0])
        super().__init__(f"the C compiler failed: {cause}")
        self.output = output


def cache_dir() -> Path:
    return Path(os.environ.get("CANWARDEN_CACHE") or platformdirs.user_cache_path("canwarden"))


def read_sources(folders: Iterable[Path]) -> dict[str, str]:
    """The C files, headers and linker scripts below each folder, by their path within it."""
    return {
        path.relative_to(folder).as_posix(): path.read_text(encoding="utf-8")
        for folder in folders
        for path in sorted(folder.rglob("*"))
        if path.suffix in {".c", ".h", ".ld"}
    }


def zig(arguments: Sequence[str], cwd: Path) -> None:
    """Run the compiler driver that PyPI's ziglang carries."""
    result = subprocess.run([_zig_path(), *arguments], cwd=cwd, capture_output=True, text=True, check=False)
    if result.returncode:
        raise CompileError(result.stderr)


def write_sources(sources: Mapping[str, str], folder: Path) -> None:
    for name, text in sources.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def cached_product(recipe: object, name: str, make: Callable[[Path], None]) -> Path:
    """The file that `make` leaves under `name` in a scratch folder, unless the cache has it intact."""
    key = repr((recipe, _zig_path().stat().st_size))
    product = cache_dir() / hashlib.sha256(key.encode()).hexdigest()[:24] / name
    seal = product.with_name(f"{name}.sha256")
    if product.exists() and seal.exists() and seal.read_bytes() == _seal_of(product.read_bytes()):
        return product
    with progress(f"compiling {name}"), TemporaryDirectory() as scratch:
        make(Path(scratch))
        built = Path(scratch, name).read_bytes()
    write_atomically(product, built)
    write_atomically(seal, _seal_of(built))
    return product


def compile_cached(sources: Mapping[str, str], flags: Sequence[str], output_name: str) -> Path:
    """Compile and link the `.c` files among `sources`."""

    def make(scratch: Path) -> None:
        write_sources(sources, scratch)
        units = [name for name in sources if name.endswith(".c")]
        zig(["cc", *WARNINGS, "-I.", *flags, *units, "-o", output_name], cwd=scratch)

    return cached_product((sorted(sources.items()), list(flags)), output_name, make)


def compile_host_library(sources: Mapping[str, str], name: str, flags: Sequence[str] = ()) -> Path:
    """Build a shared library for `ffi.dlopen`. It suits any CPU of this kind, since caches get shared."""
    shared = ["-shared", "-fPIC", "-O2", "-g0", "-mcpu=baseline"]
    return compile_cached(sources, [*shared, *flags], name + _LIBRARY_SUFFIX)


def _seal_of(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def _zig_path() -> Path:
    spec = importlib.util.find_spec("ziglang")
    assert spec is not None
    assert spec.origin is not None
    return Path(spec.origin).with_name("zig.exe" if sys.platform == "win32" else "zig")

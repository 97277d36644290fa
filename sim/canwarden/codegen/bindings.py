"""cffi's view of a C header, taken from the header itself."""

import runpy
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from canwarden.codegen.toolchain import cached_product, write_sources, zig

# cffi knows the fixed-width types itself, and cannot parse the real system headers.
_STAND_INS = {"stdint.h": "", "stddef.h": "", "stdbool.h": ""}


def load_ffi(sources: Mapping[str, str], header: str) -> Any:
    """An FFI with the declarations of `header`, one of `sources`. The parse is slow, and so is cached."""
    headers = {name: text for name, text in sources.items() if name.endswith(".h")}

    def make(scratch: Path) -> None:
        import cffi

        write_sources(headers | _STAND_INS, scratch)
        zig(["cc", "-E", "-P", "-nostdinc", "-I.", "-xc", header, "-o", "declarations.i"], cwd=scratch)
        builder = cffi.FFI()
        builder.cdef((scratch / "declarations.i").read_text(encoding="utf-8"))
        builder.set_source("bindings", None)
        with redirect_stdout(None):
            builder.emit_python_code(str(scratch / "bindings.py"))

    return runpy.run_path(str(cached_product((sorted(headers.items()), header), "bindings.py", make)))["ffi"]

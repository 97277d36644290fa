"""Run cppcheck on the core, the firmware and the emulator's hooks. The core needs a model to be whole."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from canwarden import traffic
from canwarden.codegen.source import detector_sources
from canwarden.codegen.toolchain import write_sources
from canwarden.learning import learn

OPTIONS = [
    "--std=c99",
    "--enable=warning,style,portability",
    "--inline-suppr",
    "--error-exitcode=1",
    "--quiet",
]


def main() -> int:
    sources = detector_sources(learn([traffic.drive(30)], scorer="rules"))
    with TemporaryDirectory() as generated:
        write_sources({"cw_model.h": sources["cw_model.h"]}, Path(generated))
        includes = [f"-I{folder}" for folder in ("include", "firmware", "firmware/core", generated)]
        return subprocess.call(["cppcheck", *OPTIONS, *includes, "firmware", "sim"])


if __name__ == "__main__":
    sys.exit(main())

"""Runs all tests: those of Rust, then those of Python on a build of the wheel in `target/venv`."""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / "target" / "venv"
PYTHON = VENV / ("Scripts" if os.name == "nt" else "bin") / "python"
REQUIREMENTS = ["numpy", "pytest", "pytest-xdist", "scikit-learn>=1.7", "scipy>=1.15"]


def run(*command: str | Path) -> None:
    status = subprocess.call(command, cwd=ROOT)
    if status != 0:
        sys.exit(status)


def main() -> None:
    run("cargo", "test", "--workspace")
    venv.create(VENV, with_pip=True)
    install = [str(PYTHON), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    run(*install, *REQUIREMENTS)
    unoptimised = "--config-settings=build-args=--profile=dev"
    run(*install, "--force-reinstall", "--no-deps", unoptimised, ".")
    run(PYTHON, "-m", "pytest", "--quiet", "--numprocesses=auto", "--maxprocesses=8")


if __name__ == "__main__":
    main()

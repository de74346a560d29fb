"""Builds every kind of package from a fresh clone, and runs the main job from each, on Linux.

    python3 .ci/packages.py [--unoptimised] [--keep FOLDER] [TRIAL...]

It tries what is committed. `--keep` names a folder for the packages and the build products.
"""

import argparse
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
import time
import venv
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
UNPUBLISHED = ("benches", "checks", "conformance", "python")
GLIBC = (2, 28)
C_LIBRARIES = re.compile(r"lib(c|m|dl|rt|util|pthread|gcc_s)\.so\.\d+|ld-linux.*")
PYTHON_JOB = """
import sys, numpy, wycl, wycl.tensor as xp
assert wycl.__file__.startswith(sys.prefix), wycl.__file__
x = numpy.arange(64 * 64, dtype="float32").reshape(64, 64) % 7
for device in wycl.devices():
    y = xp.cumulative_sum(xp.asarray(x, device=device), axis=0)
    assert (xp.asnumpy(y @ y.T) == x.cumsum(0) @ x.cumsum(0).T).all(), device
    print("right on", device)
"""


def run(*command: str | Path, cwd: Path) -> None:
    subprocess.run(command, cwd=cwd, check=True)


def read(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def install(folder: Path, *requirements: str | Path) -> Path:
    """The programs of a new virtual environment with `requirements` in it."""
    venv.create(folder, with_pip=True, clear=True)
    quietly = ["--quiet", "--disable-pip-version-check"]
    run(folder / "bin/pip", "install", *quietly, *requirements, cwd=folder)
    return folder / "bin"


def check_linkage(library: Path) -> None:
    headers = read("objdump", "--private-headers", library)
    needed = re.findall(r"NEEDED\s+(\S+)", headers)
    newest = max((int(a), int(b)) for a, b in re.findall(r"GLIBC_(\d+)\.(\d+)", headers))
    print(f"needs glibc {newest[0]}.{newest[1]} and {', '.join(needed)}")
    if newest > GLIBC or not all(map(C_LIBRARIES.fullmatch, needed)):
        raise SystemExit(f"{library.name} needs more than the C library of manylinux")


@dataclass
class Trials:
    clone: Path
    scratch: Path
    packages: Path
    is_optimised: bool

    def run_python_job(self, requirement: str | Path) -> None:
        programs = install(self.scratch / "user", requirement)
        run(programs / "python", "-c", PYTHON_JOB, cwd=self.scratch)
        run(programs / "wycl", "doctor", cwd=self.scratch)

    def run_rust_job(self, dependency: str, patches: str = "") -> None:
        crate = self.scratch / "application"
        shutil.rmtree(crate, ignore_errors=True)
        (crate / "src").mkdir(parents=True)
        shutil.copy(self.clone / "runtime/examples/quickstart.rs", crate / "src/main.rs")
        (crate / "Cargo.toml").write_text(
            '[package]\nname = "application"\nedition = "2024"\n'
            f"[dependencies]\nwycl = {dependency}\n[patch.crates-io]\n{patches}"
        )
        run("cargo", "run", "--quiet", *["--release"] * self.is_optimised, cwd=crate)

    def maturin(self, *arguments: str, product: str) -> Path:
        programs = install(self.scratch / "tools", "maturin", "ziglang")
        for old in self.packages.glob(product):
            old.unlink()
        path = f"PATH={programs}{os.pathsep}{os.environ['PATH']}"
        run("env", path, "maturin", *arguments, "--out", self.packages, cwd=self.clone)
        return next(self.packages.glob(product))

    def wheel(self) -> None:
        # zig links against an older C library than the one of this system.
        tag = f"manylinux_{GLIBC[0]}_{GLIBC[1]}"
        wheel = self.maturin("build", "--zig", "--compatibility", tag, product=f"*{tag}*.whl")
        with zipfile.ZipFile(wheel) as archive:
            check_linkage(Path(archive.extract("wycl/_native.abi3.so", self.scratch)))
        print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.1f} MB")
        self.run_python_job(wheel)

    def sdist(self) -> None:
        self.run_python_job(self.maturin("sdist", product="*.tar.gz"))

    def pip_from_git(self) -> None:
        self.run_python_job(f"git+{self.clone.as_uri()}")

    def cargo_from_git(self) -> None:
        self.run_rust_job(f'{{ git = "{self.clone.as_uri()}" }}')

    def crates(self) -> None:
        unpublished = [f"--exclude=wycl-{name}" for name in UNPUBLISHED]
        packaged = Path(os.environ["CARGO_TARGET_DIR"], "package")
        shutil.rmtree(packaged, ignore_errors=True)
        run("cargo", "package", "--quiet", "--workspace", "--locked", *unpublished, cwd=self.clone)
        patches = ""
        for archive in packaged.glob("*.crate"):
            shutil.copy(archive, self.packages)
            with tarfile.open(archive) as members:
                members.extractall(self.scratch, filter="data")
            name = archive.stem.rpartition("-")[0]
            patches += f'{name} = {{ path = "../{archive.stem}" }}\n'
        self.run_rust_job('"*"', patches)


TRIALS: dict[str, Callable[[Trials], None]] = {
    "wheel": Trials.wheel,
    "sdist": Trials.sdist,
    "pip-git": Trials.pip_from_git,
    "cargo-git": Trials.cargo_from_git,
    "crates": Trials.crates,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", help=f"of {', '.join(TRIALS)}; all by default")
    parser.add_argument("--unoptimised", action="store_true", help="build several times as fast")
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    if unknown := set(options.trials) - set(TRIALS):
        parser.error(f"no such trial: {', '.join(sorted(unknown))}")
    if options.unoptimised:
        os.environ.update(CARGO_PROFILE_WHEEL_OPT_LEVEL="0", CARGO_PROFILE_WHEEL_LTO="off")

    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        kept = (options.keep or scratch).resolve()
        os.environ["CARGO_TARGET_DIR"] = str(kept / "target")
        trials = Trials(scratch / "clone", scratch, kept / "packages", not options.unoptimised)
        trials.packages.mkdir(parents=True, exist_ok=True)
        run("git", "clone", "--quiet", ROOT, trials.clone, cwd=scratch)
        for name in options.trials or TRIALS:
            start = time.monotonic()
            TRIALS[name](trials)
            print(f"== {name} passed in {time.monotonic() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()

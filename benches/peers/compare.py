"""Runs wycl, torch and the portable peers one after the other, and prints their table.

It needs `pip install torch wgpu taichi`, and `cargo build --release` in the folder cubecl.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from works import TITLES

HERE = Path(__file__).resolve().parent


def results(name: str, command: list[str | Path]) -> dict[str, float]:
    """A peer that fails keeps the rows that it has finished, and its message is shown."""
    try:
        ended = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    except OSError as error:
        print(f"{name} cannot start: {error}", file=sys.stderr)
        return {}
    rows = [line.split("\t") for line in ended.stdout.splitlines()]
    found = {row[0]: float(row[1]) for row in rows if row[0] in TITLES}
    print(f"{name} ended with status {ended.returncode}: {found}", file=sys.stderr)
    return found


def cell(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds * 1e3:.3f} ms" if seconds > 2e-4 else f"{seconds * 1e6:.1f} µs"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--elements", type=int, default=2**28, help="a power of two from 1024")
    parser.add_argument("--side", type=int, default=4096, help="a multiple of 128, up to 4096")
    parser.add_argument("--cubecl", default=HERE / "cubecl/target/release/wycl-peer-cubecl")
    options = parser.parse_args()
    sizes = [str(options.elements), str(options.side)]
    commands: dict[str, list[str | Path]] = {
        "wycl": [sys.executable, HERE / "with_arrays.py", *sizes],
        "CubeCL": [options.cubecl, *sizes],
        "wgpu-py": [sys.executable, HERE / "with_wgpu.py", *sizes],
        "Taichi": [sys.executable, HERE / "with_taichi.py", *sizes],
        "torch on CUDA": [sys.executable, HERE / "with_arrays.py", *sizes, "torch"],
    }
    columns = [results(name, command) for name, command in commands.items()]
    print(f"| Work | {' | '.join(commands)} |\n|{'---|' * (1 + len(commands))}")
    for work, title in TITLES.items():
        cells = " | ".join(cell(column.get(work)) for column in columns)
        print(f"| {title.format(**vars(options))} | {cells} |")


if __name__ == "__main__":
    main()

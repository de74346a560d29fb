"""Draws the README's chart from the table in docs/performance.md. It needs matplotlib."""

from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parents[1] / "docs"
# The start of each row's name, and its label.
ROWS = {
    "captured `tanh(f": "tanh chain, captured",
    "download": "download",
    "captured layer norm": "layer norm, captured",
    "transposing copy": "transposing copy",
    "10,000 tiny `x += y`": "queued small operations, in place",
    "captured softmax": "softmax, captured",
    "upload": "upload",
    "scan": "scan",
    "copy": "copy",
    "matmul 4096^3 |": "matmul f32",
    "fill": "fill",
    "matmul, geometric mean": "matmul f32, nine other shapes",
    "1,000 times": "small operation and read-back",
    "matmul 4096^3 float16": "matmul f16",
    "replay": "replay of tiny kernels",
}


def main() -> None:
    lines = (DOCS / "performance.md").read_text(encoding="utf-8").splitlines()
    rows = [next(line for line in lines if line.startswith(f"| {start}")) for start in ROWS]
    ratios = [float(row.split("|")[-2]) for row in rows]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "wycl"})
    figure, axes = plt.subplots(figsize=(7.5, 4.6), layout="constrained")
    colours = ["#2a7ab9" if ratio >= 1 else "#9aa5ae" for ratio in ratios]
    bars = axes.barh(list(ROWS.values()), ratios, color=colours)
    axes.bar_label(bars, fmt="%.2f", padding=3, backgroundcolor="white", fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8, zorder=1)
    axes.invert_yaxis()
    axes.set_xlabel("Speed as a ratio to torch on CUDA, on an NVIDIA H200")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "performance.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()

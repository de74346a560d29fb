//! Lists the kernels that planners can choose. `limits` checks that they choose no other.

use std::collections::HashSet;

use super::{DTYPES, OPS};
use crate::builtin::copy::dense::{self, Dense};
use crate::builtin::copy::strided::{self, Strided};
use crate::builtin::copy::transpose::Transpose;
use crate::builtin::launch::Rank;
use crate::builtin::matmul::cooperative::{self, Cooperative, Results};
use crate::builtin::matmul::dot::{Dot, Inputs};
use crate::builtin::matmul::tiled::{self, Tiled};
use crate::builtin::scan::chained::{self, Chained, Reset};
use crate::builtin::scan::element::Element;
use crate::builtin::scan::lines::{Lines, Mode};
use crate::builtin::{Builtin, Kernel, matmul, tuning};
use crate::{DType, Target};

const RANKS: [Rank; 3] = [Rank::Zero, Rank::Low, Rank::High];
const LAYOUTS: [[bool; 2]; 4] = [[false, false], [false, true], [true, false], [true, true]];

pub(super) fn all(target: &Target) -> HashSet<Builtin> {
    let mut kernels = Vec::new();
    for rank in RANKS {
        copies(target, rank, &mut kernels);
        for dtype in DTYPES {
            let elements = OPS.map(|op| Element::new(dtype, op));
            for element in elements
                .into_iter()
                .filter(|element| element.check(target).is_ok())
            {
                scans(target, element, rank, &mut kernels);
            }
            if matmul::check(target, dtype).is_ok() {
                products(target, dtype.unsigned(), rank, &mut kernels);
            }
        }
    }
    kernels.into_iter().map(Builtin).collect()
}

/// False, and also true if that is `possible`.
fn choices(possible: bool) -> impl Iterator<Item = bool> {
    [false, true]
        .into_iter()
        .filter(move |&choice| possible || !choice)
}

fn copies(target: &Target, rank: Rank, kernels: &mut Vec<Kernel>) {
    let tuning = tuning::of(target);
    for (source, block) in [
        (dense::Source::Pattern, tuning.fill),
        (dense::Source::Aligned, tuning.copy),
        (dense::Source::Shifted, tuning.copy),
    ] {
        kernels.extend([block, tuning.huge].map(|block| Kernel::Dense(Dense { source, block })));
    }
    for width in [1, 2, 4, 8, 16] {
        kernels.push(Kernel::Transpose(Transpose {
            width,
            rank,
            tile: tuning.transpose,
        }));
        let sources = [
            strided::Source::Pattern,
            strided::Source::Buffer,
            strided::Source::Rounded,
        ];
        for &source in &sources[..if width == 2 { 3 } else { 2 }] {
            for packed in choices(width < 4) {
                kernels.push(Kernel::Strided(Strided {
                    source,
                    width,
                    packed,
                    rank,
                    block: tuning.strided,
                }));
            }
        }
    }
}

fn scans(target: &Target, element: Element, rank: Rank, kernels: &mut Vec<Kernel>) {
    let tuning = tuning::of(target);
    for is_vector in choices(element.width() >= 4 && rank != Rank::High) {
        for has_seeds in choices(true) {
            let modes = [Mode::Scan, Mode::ScanInPlace, Mode::Reduce];
            for &mode in &modes[..if has_seeds { 3 } else { 2 }] {
                kernels.push(Kernel::Lines(Lines {
                    element,
                    mode,
                    has_seeds,
                    is_vector,
                    rank,
                    block: tuning.scan_lines,
                }));
            }
            if chained::can_run(target, element) && rank != Rank::High {
                kernels.extend(choices(is_vector).map(|loads_vectors| {
                    Kernel::Chained(Chained {
                        element,
                        has_seeds,
                        stores_vectors: is_vector,
                        loads_vectors,
                        rank,
                        chain: tuning.scan_chain,
                    })
                }));
                kernels.push(Kernel::Reset(Reset {
                    element: element.item(),
                    seeds: has_seeds.then_some(rank),
                }));
            }
        }
    }
}

fn products(target: &Target, dtype: DType, rank: Rank, kernels: &mut Vec<Kernel>) {
    let tuning = tuning::of(target);
    for (dtype, inputs) in [(dtype, Inputs::Two), (matmul::sum_type(dtype), Inputs::One)] {
        kernels.push(Kernel::Dot(Dot {
            dtype,
            inputs,
            has_bias: false,
            rank,
            block: tuning.dot,
        }));
    }
    let has_matrices = dtype == DType::F16 && rank != Rank::High;
    for rated in cooperative::tiles(target).iter().filter(|_| has_matrices) {
        for results in [Results::Halves, Results::VectorsOfSums, Results::Sums] {
            kernels.extend(LAYOUTS.map(|is_along_k| {
                Kernel::Cooperative(Cooperative {
                    tile: rated.tile,
                    is_along_k,
                    results,
                    has_bias: false,
                    rank,
                })
            }));
        }
    }
    for rated in tiled::tiles(tuning, dtype, rank) {
        let forms = [(false, false), (true, false), (true, true)];
        for &(is_vector, stores_vectors) in &forms[..if tiled::is_tuned(dtype) { 3 } else { 1 }] {
            for is_along_k in LAYOUTS {
                kernels.push(Kernel::Tiled(Tiled {
                    dtype,
                    tile: rated.tile,
                    is_along_k,
                    has_bias: false,
                    is_vector,
                    stores_vectors,
                    rank,
                }));
            }
        }
    }
}

//! For tests: kernels that between them take every branch of the templates under `network/`.

use super::pieces::{Operand, Piece};
use super::stage::Form;
use super::{Blend, Layer, Line, Network, plan};
use crate::builtin::matmul::cooperative;
use crate::builtin::tuning;
use crate::scalar::carrier;
use crate::{Aspect, DType, Dispatch, Extent, Memory, Planner, Target, View};

/// The type and the rank of each operand, the outputs first.
type Operands<'a> = &'a [Option<(DType, usize)>];

fn view(number: usize, dtype: DType, shape: &[u64]) -> View {
    View::contiguous(
        Memory::Operand(number as u32),
        0,
        dtype.size() as u32,
        shape,
    )
}

fn add(planner: &mut Planner<'_>, form: Form, outputs: usize, operands: Operands<'_>) {
    let piece = Piece::of(operands.iter().enumerate().map(|(number, operand)| {
        operand.map(|(dtype, rank)| Operand {
            view: view(number, dtype, &vec![2; rank]),
            dtype,
            is_written: number < outputs,
        })
    }));
    piece.launch(planner, form, &[], (1, 1)).unwrap();
}

fn correlations(planner: &mut Planner<'_>, dtype: DType, rank: usize) {
    let (image, bias) = (Some((dtype, rank)), Some((dtype, 2)));
    let tiles = tuning::of(planner.target).convolution_tiles;
    let is_tuned = (dtype, rank) == (DType::F32, 5);
    for rated in if is_tuned { tiles } else { &tiles[..1] } {
        for (is_along_k, is_vector) in [
            (false, is_tuned),
            (true, is_tuned),
            (false, false),
            (true, false),
        ] {
            let form = Form::Tiled {
                tile: rated.tile,
                is_along_k,
                is_vector,
            };
            add(planner, form, 1, &[image, image, image, bias]);
        }
    }
    if dtype == DType::F16 {
        add(planner, Form::Units, 1, &[image, image]);
        for rated in cooperative::tiles(planner.target) {
            for (results, stores_vectors) in [(dtype, false), (dtype, true), (DType::F32, true)] {
                let form = Form::Cooperative {
                    tile: rated.tile,
                    stores_vectors,
                };
                add(
                    planner,
                    form,
                    1,
                    &[Some((results, rank)), image, image, bias],
                );
            }
        }
    }
    add(planner, Form::Direct, 1, &[image, image, image, bias]);
    add(
        planner,
        Form::Sum,
        1,
        &[image, Some((carrier(dtype), 2)), bias],
    );
}

fn windows(planner: &mut Planner<'_>, dtype: DType, rank: usize) {
    use Blend::*;
    let (image, indices) = (Some((dtype, rank)), Some((DType::I64, rank)));
    let blends = [
        Max,
        Average,
        Nearest,
        Linear,
        Cubic,
        SmoothLinear,
        SmoothCubic,
    ]
    .map(|blend| (blend, false));
    for (blend, is_adaptive) in blends.into_iter().chain([(Max, true), (Average, true)]) {
        for is_shared in [false, true] {
            let form = |is_backward| Form::Windows {
                blend,
                is_adaptive,
                is_backward,
                is_shared,
            };
            let indices = indices.filter(|_| blend == Max);
            add(
                planner,
                form(false),
                2,
                &[image, indices.filter(|_| !is_shared), image],
            );
            add(planner, form(true), 1, &[image, image, indices]);
        }
    }
}

fn lines(planner: &mut Planner<'_>, dtype: DType) {
    let [vector, matrix, scores] = [1, 2, 4].map(|rank| Some((dtype, rank)));
    for (line, mask) in [
        (Line::Softmax, None),
        (Line::LogSoftmax, None),
        (Line::SafeSoftmax, scores),
        (Line::CausalSoftmax, Some((DType::Bool, 4))),
    ] {
        add(planner, Form::Softmax(line), 1, &[scores, scores, mask]);
    }
    let wide = Some((carrier(dtype), 1));
    for affine in [None, vector] {
        add(
            planner,
            Form::LayerNorm,
            3,
            &[matrix, wide, wide, matrix, affine, affine],
        );
    }
}

fn lookups(planner: &mut Planner<'_>, dtype: DType) {
    let [number, vector, matrix, scores] = [0, 1, 2, 3].map(|rank| Some((dtype, rank)));
    let [indices, labels] = [1, 2].map(|rank| Some((DType::I64, rank)));
    add(planner, Form::Embedding, 1, &[matrix, matrix, indices]);
    add(
        planner,
        Form::EmbeddingGradient,
        1,
        &[matrix, matrix, indices, indices],
    );
    for (classes, divisor) in [(None, None), (vector, number)] {
        add(
            planner,
            Form::Likelihoods,
            2,
            &[matrix, matrix, scores, labels, classes],
        );
        add(
            planner,
            Form::TotalLikelihood,
            2,
            &[number, number, scores, labels, classes],
        );
        add(
            planner,
            Form::LikelihoodGradient,
            1,
            &[scores, matrix, labels, classes, divisor],
        );
    }
}

fn linear_layers(planner: &mut Planner<'_>, dtype: DType) {
    for [m, n, k] in [[64, 64, 8], [63, 63, 7], [1, 9, 9], [32, 32, 9000]] {
        let operands = [
            (dtype, &[m, n][..]),
            (dtype, &[m, k]),
            (dtype, &[k, n]),
            (carrier(dtype), &[n]),
        ];
        let operand = |(number, (dtype, shape))| Some((view(number, dtype, shape), dtype));
        let operation = Network {
            layer: Layer::Linear,
            operands: operands.into_iter().enumerate().map(operand).collect(),
            outputs: 1,
        };
        plan(planner, &operation).unwrap();
    }
}

pub(in crate::builtin) fn dispatches(target: &Target) -> Vec<Dispatch> {
    let extents = [Extent {
        len: 1 << 24,
        segment: 1 << 24,
    }; 6];
    let mut planner = Planner::new(target, &extents, 1 << 30);
    // Each type has another number of axes of space.
    for (dtype, space) in [
        (DType::F32, 2),
        (DType::F16, 1),
        (DType::BF16, 3),
        (DType::F64, 2),
    ] {
        if dtype != DType::F64 || target.aspects.has(Aspect::Fp64) {
            correlations(&mut planner, dtype, 3 + space);
            windows(&mut planner, dtype, 2 + space);
            lines(&mut planner, dtype);
            lookups(&mut planner, dtype);
            if dtype != DType::BF16 {
                linear_layers(&mut planner, dtype);
            }
        }
    }
    planner.plan.dispatches.into_vec()
}

//! One dispatch of a layer: the host's side of `network/operands.wgsl`.

use minijinja::{Value, context};
use smallvec::SmallVec;

use super::pieces::Piece;
use super::{Blend, Line, THREADS};
use crate::builtin::launch::{Launch, Params};
use crate::builtin::matmul::cooperative;
use crate::builtin::nest::{Place, Window};
use crate::builtin::tuning::Tile;
use crate::builtin::{Kernel, template};
use crate::scalar::{carrier, link};
use crate::{DType, PlanError, Planner, Target, Vendor};

const MAX_OPERANDS: usize = 6;

/// A template, and its options.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Form {
    Tiled {
        tile: Tile,
        /// Whether neighbouring invocations load neighbouring taps, rather than pixels.
        is_along_k: bool,
        /// Whether the weights move in aligned vectors of four.
        is_vector: bool,
    },
    Cooperative {
        tile: Tile,
        /// Whether the results move in aligned vectors of four.
        stores_vectors: bool,
    },
    /// Packs an input of the cooperative form.
    Units,
    Direct,
    Sum,
    Windows {
        blend: Blend,
        is_adaptive: bool,
        is_backward: bool,
        /// Whether a whole workgroup takes each window.
        is_shared: bool,
    },
    Softmax(Line),
    LayerNorm,
    Embedding,
    EmbeddingGradient,
    Likelihoods,
    TotalLikelihood,
    LikelihoodGradient,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Slot {
    dtype: DType,
    rank: u8,
    is_written: bool,
}

/// A specialisation of a template under `network/`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::builtin) struct Stage {
    form: Form,
    slots: [Option<Slot>; MAX_OPERANDS],
}

impl Form {
    /// Its name, its template and the names of its operands there.
    fn facts(self) -> (&'static str, &'static str, &'static [&'static str]) {
        let correlation = &["y", "x", "w", "bias"];
        let likelihood = &["losses", "weights", "x", "labels", "classes"];
        match self {
            Self::Tiled { .. } => ("convolution", "correlate_tiled", correlation),
            Self::Cooperative { .. } => (
                "convolution_cooperative",
                "correlate_cooperative",
                correlation,
            ),
            Self::Units => ("convolution_units", "correlate_units", &["dst", "src"]),
            Self::Direct => ("convolution_direct", "correlate_direct", correlation),
            Self::Sum => ("convolution_sum", "correlate_sum", &["y", "parts", "bias"]),
            Self::Windows {
                is_backward: true, ..
            } => ("windows_gradient", "windows", &["dst", "src", "indices"]),
            Self::Windows { .. } => ("windows", "windows", &["dst", "indices", "src"]),
            Self::Softmax(_) => ("softmax", "lines", &["y", "x", "mask"]),
            Self::LayerNorm => (
                "layer_norm",
                "lines",
                &["y", "means", "scales", "x", "weight", "bias"],
            ),
            Self::Embedding => ("embedding", "embedding", &["y", "table", "indices"]),
            Self::EmbeddingGradient => (
                "embedding_gradient",
                "embedding",
                &["table", "y", "indices", "order"],
            ),
            Self::Likelihoods => ("likelihoods", "likelihood", likelihood),
            Self::TotalLikelihood => ("total_likelihood", "likelihood", likelihood),
            Self::LikelihoodGradient => (
                "likelihood_gradient",
                "likelihood",
                &["x", "losses", "labels", "classes", "divisor"],
            ),
        }
    }

    fn options(self, target: &Target) -> Value {
        match self {
            Self::Tiled {
                tile,
                is_along_k,
                is_vector,
            } => {
                let panel = |name: &str, i: usize, is_along_k: bool, is_scattered: bool| {
                    context! { name, size => tile.size[i], each => tile.each[i], is_along_k, is_scattered }
                };
                context! {
                    a => panel("w", 0, true, is_vector),
                    b => panel("x", 1, is_along_k, false),
                    depth => tile.depth,
                    threads => tile.threads(),
                    is_vector,
                }
            }
            Self::Cooperative {
                tile,
                stores_vectors,
            } => context! {
                stores_vectors,
                rounds_natively => target.vendor == Vendor::Nvidia,
                ..cooperative::context(target, tile, [true; 2])
            },
            Self::Windows {
                blend,
                is_adaptive,
                is_backward,
                is_shared,
            } => context! {
                blend => format!("{blend:?}"),
                is_adaptive,
                is_backward,
                is_shared,
                threads => THREADS,
            },
            Self::Softmax(line) => context! { line => format!("{line:?}"), threads => THREADS },
            _ => context! { threads => THREADS },
        }
    }
}

impl Stage {
    pub fn name(&self) -> &'static str {
        self.form.facts().0
    }

    pub fn source(&self, target: &Target) -> Result<String, PlanError> {
        let (kernel, template, names) = self.form.facts();
        let present =
            || (names.iter().zip(self.slots)).filter_map(|(&name, slot)| Some((name, slot?)));
        let describe = |(name, slot): (&str, Slot)| {
            context! {
                name,
                dtype => slot.dtype.name(),
                width => slot.dtype.size(),
                rank => slot.rank,
                is_written => slot.is_written,
            }
        };
        let first = self.slots[0].expect("every layer has an output");
        let context = context! {
            kernel,
            item => carrier(first.dtype).name(),
            rank => first.rank,
            names => present().map(|(name, _)| name).collect::<Vec<_>>(),
            operands => present().map(describe).collect::<Vec<_>>(),
            ..self.form.options(target)
        };
        let text = template::render(&format!("network/{template}.wgsl"), context)?;
        link(&text, target)
    }
}

impl Piece {
    /// Plans `form` on a piece that fits, with the `fields` that its template declares.
    pub(super) fn launch(
        &self,
        planner: &mut Planner<'_>,
        form: Form,
        fields: &[u32],
        (groups, cost): (u64, u64),
    ) -> Result<(), PlanError> {
        let mut slots = [None; MAX_OPERANDS];
        let mut bindings = SmallVec::<[_; MAX_OPERANDS]>::new();
        let mut params = Params::with_room(64);
        for (slot, operand) in slots.iter_mut().zip(&self.operands) {
            let Some(operand) = operand else { continue };
            let view = &operand.view;
            let window = Window::new(planner, Place::of(view), view.bounds(), operand.is_written);
            bindings.push(window.binding);
            params.extend([window.origin]);
            let axes = view.shape.iter().zip(&view.strides);
            params.extend(axes.flat_map(|(&len, &stride)| [len as u32, stride as u32]));
            *slot = Some(Slot {
                dtype: operand.dtype,
                rank: view.shape.len() as u8,
                is_written: operand.is_written,
            });
        }
        params.extend(fields.iter().copied());
        Launch {
            kernel: Kernel::Stage(Stage { form, slots }),
            bindings: &bindings,
            params,
            groups,
            cost,
        }
        .plan(planner)
    }
}

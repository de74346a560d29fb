//! Running users' snippets on tensors.

use std::sync::Arc;

use wycl_shaders::snippets::{Call, MAX_LEN, Pattern};
use wycl_shaders::{DType, Kind};
use wycl_wgsl::snippets::{Parameter, ParameterType, Run, Snippets};

use super::{Input, Tensor};
use crate::error::{Error, Result, ensure, error};
use crate::op::Builtin;
use crate::queue::draft::Action;
use crate::queue::{CommandKind, Event};
use crate::scalar::Scalar;

fn misfit(parameter: &Parameter, problem: impl std::fmt::Display) -> Error {
    error!(KernelArgument, "the argument for `{parameter}` {problem}")
}

/// Adds the words of a value as the frame reads them, which takes an `f16` as an `f32`.
fn push_value(words: &mut Vec<u32>, value: Scalar, dtype: DType) -> Result<()> {
    let mut bytes = value.to_bytes(dtype)?;
    if dtype == DType::F16 {
        bytes = Scalar::from_bytes(dtype, bytes).to_bytes(DType::F32)?;
    }
    let all = bytes
        .as_chunks()
        .0
        .iter()
        .map(|word| u32::from_le_bytes(*word));
    words.extend(all.take(dtype.size().div_ceil(4)));
    Ok(())
}

impl Tensor {
    /// Submits `snippets` to this tensor's queue, with an argument for each of their parameters, for
    /// `size` indices or else for each element of the first array.
    pub(crate) fn run_snippets(
        &self,
        snippets: &Arc<Snippets>,
        arguments: &[Input<'_>],
        size: Option<usize>,
    ) -> Result<Event> {
        let mut len = size.map(|size| size as u64);
        let (mut used, mut values) = (Vec::new(), Vec::new());
        for (parameter, argument) in snippets.parameters().iter().zip(arguments) {
            match (&parameter.ty, *argument) {
                (ParameterType::Array(ty), Input::Tensor(tensor)) => {
                    let own_len = ty.len_of(tensor.dtype, tensor.len() as u64);
                    len.get_or_insert(own_len.map_err(|problem| misfit(parameter, problem))?);
                    used.extend(ty.used_as.map(|_| tensor));
                }
                (&ParameterType::Value(dtype), Input::Scalar(value)) => {
                    if dtype.kind() < Kind::Float && value.kind() >= Kind::Float {
                        return Err(misfit(
                            parameter,
                            format!("is {value}, which is no integer"),
                        ));
                    }
                    push_value(&mut values, value, dtype)
                        .map_err(|cause| misfit(parameter, format!("does not fit: {cause}")))?;
                }
                (_, Input::Tensor(_)) => {
                    return Err(misfit(parameter, "is an array, not a number"));
                }
                (_, Input::Scalar(_)) => {
                    return Err(misfit(parameter, "is a number, not an array"));
                }
            }
        }
        let (outline, len) = (snippets.outline(), len.unwrap_or_default());
        ensure!(
            len <= MAX_LEN,
            Invalid,
            "{} takes at most {MAX_LEN} indices, not {len}; work on parts of the arrays",
            outline.name
        );
        let arrays = outline.arrays.iter().zip(used).map(|(array, tensor)| {
            if !array.is_written {
                return Ok(tensor.operand(false));
            }
            let mut operand = tensor.output()?;
            let bytes = (tensor.len() * tensor.dtype.size()) as u64;
            operand.access.keep |= !array.is_overwritten(bytes, len);
            Ok(operand)
        });
        let run = Run {
            snippets: snippets.clone(),
            call: Call {
                len,
                arrays: arrays.collect::<Result<_>>()?,
                values,
            },
        };
        let kind = match outline.pattern {
            Pattern::Elementwise => CommandKind::Elementwise,
            Pattern::Reduction => CommandKind::Reduce,
            Pattern::Scan => CommandKind::Scan,
        };
        let event =
            self.submit(|group| group.set(kind, Action::Builtin(Builtin::Snippets(run))))?;
        if snippets.may_loop_long() {
            self.device().warn_of_loop_cap_in(outline.name);
        }
        Ok(event)
    }
}

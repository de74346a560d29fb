//! Checking the operands of a layer, and submitting its kernel.

use smallvec::SmallVec;
use wycl_shaders::network::{Layer, Network};
use wycl_shaders::{Binary, DType};

use crate::error::{Result, ensure, error, type_error};
use crate::op::Builtin;
use crate::queue::CommandKind;
use crate::queue::draft::Action;
use crate::tensor::formula::{Formula, Terms};
use crate::tensor::ops::check_same_dtype;
use crate::tensor::{Statistic, Tensor};

/// Lengths and positions along an axis of space stay below this.
pub(super) const MAX_EXTENT: usize = 1 << 30;

/// Up to this many indices are quicker to read back than to check on the device.
const FEW_INDICES: usize = 1 << 14;

/// A number for each axis of space.
pub(super) type PerAxis = SmallVec<[usize; 3]>;

/// Refuses a first operand that is not of a float type, and others of another type than it.
pub(super) fn check_floats(layer: &str, first: &Tensor, others: &[Option<&Tensor>]) -> Result<()> {
    if !first.dtype.is_float() {
        return Err(type_error!(
            "{layer} takes a float type, not {}",
            first.dtype
        ));
    }
    first.device().check_dtype(first.dtype)?;
    (others.iter().flatten()).try_for_each(|other| check_same_dtype(layer, first, other))
}

pub(super) fn check_shape(what: &str, tensor: &Tensor, shape: &[usize]) -> Result<()> {
    ensure!(
        tensor.shape() == shape,
        Invalid,
        "{what} must have the shape {shape:?}, not {:?}",
        tensor.shape()
    );
    Ok(())
}

/// The lengths of the axes of space in the shape of a batch of images.
pub(super) fn space_of<'a>(layer: &str, shape: &'a [usize]) -> Result<&'a [usize]> {
    ensure!(
        (3..=5).contains(&shape.len()),
        Invalid,
        "{layer} takes the axes batch, channels, and one to three of space, not the shape {shape:?}"
    );
    ensure!(
        shape[2..].iter().all(|len| (1..MAX_EXTENT).contains(len)),
        Invalid,
        "{layer} takes axes of space from 1 to below 2^30 long, not the shape {shape:?}"
    );
    Ok(&shape[2..])
}

/// A setting for each of `axes`, from as many `values` or from one. Each is at least `least`, which
/// is also what no values mean.
pub(super) fn per_axis(name: &str, values: &[usize], axes: usize, least: usize) -> Result<PerAxis> {
    ensure!(
        values
            .iter()
            .all(|value| (least..MAX_EXTENT).contains(value)),
        Invalid,
        "the {name} must be from {least} to below 2^30, not {values:?}"
    );
    match *values {
        [] => Ok(PerAxis::from_elem(least, axes)),
        [value] => Ok(PerAxis::from_elem(value, axes)),
        _ if values.len() == axes => Ok(values.into()),
        _ => Err(error!(
            Invalid,
            "the {name} {values:?} does not suit {axes} axes of space"
        )),
    }
}

/// `I64` indices, each known to be in range or else to fail the commands that follow it.
pub(super) struct Indices {
    pub values: Tensor,
    /// While recording: bytes that fail if an index turns out to be out of range.
    verdict: Option<Tensor>,
}

impl Indices {
    /// Takes indices on trust. The kernels skip those that are out of range.
    pub fn unchecked(indices: &Tensor) -> Result<Self> {
        if !indices.dtype.is_integer() {
            return Err(type_error!("indices are integers, not {}", indices.dtype));
        }
        Ok(Self {
            values: indices.in_dtype(DType::I64)?,
            verdict: None,
        })
    }

    /// Waits for the indices, and refuses one that is neither `ignored` nor below `len`.
    pub fn checked(indices: &Tensor, len: usize, ignored: Option<i64>) -> Result<Self> {
        let mut checked = Self::unchecked(indices)?;
        let (values, is_recorded) = (&checked.values, indices.is_recorded());
        if values.is_empty() {
            return Ok(checked);
        }
        if is_recorded || values.len() > FEW_INDICES {
            let mut formula = Formula::default();
            let index = formula.tensor(values);
            let unsigned = formula.cast(index, DType::U64);
            let mut is_valid = formula.with(Binary::Less, unsigned, len)?;
            if let Some(ignored) = ignored {
                let is_ignored = formula.with(Binary::Equal, index, ignored)?;
                is_valid = formula.binary(Binary::LogicalOr, is_valid, is_ignored);
            }
            let one_if_valid = formula.cast(is_valid, DType::I32);
            formula.with(Binary::Subtract, one_if_valid, 1)?;
            let least = formula.evaluate()?.reduce_all(Statistic::Min)?;
            if is_recorded {
                least.fail_if_negative()?;
                checked.verdict = Some(least);
                return Ok(checked);
            }
            if least.whole_number()? == 0 {
                return Ok(checked);
            }
        }
        let is_wrong = |&index: &i64| index as u64 >= len as u64 && Some(index) != ignored;
        match values.to_vec()?.into_iter().find(is_wrong) {
            Some(index) => Err(error!(
                OutOfRange,
                "the index {index} is outside an axis of length {len}"
            )),
            None => Ok(checked),
        }
    }

    /// As [`submit`], for a layer that takes these indices.
    pub fn submit(
        &self,
        layer: Layer,
        outputs: &[Option<&Tensor>],
        inputs: &[Option<&Tensor>],
    ) -> Result<()> {
        submit_after(self.verdict.as_ref(), layer, outputs, inputs)
    }
}

/// Runs `layer` on the queue of its first output, unless an operand is empty.
pub(super) fn submit(
    layer: Layer,
    outputs: &[Option<&Tensor>],
    inputs: &[Option<&Tensor>],
) -> Result<()> {
    submit_after(None, layer, outputs, inputs)
}

fn submit_after(
    verdict: Option<&Tensor>,
    layer: Layer,
    outputs: &[Option<&Tensor>],
    inputs: &[Option<&Tensor>],
) -> Result<()> {
    let all = || outputs.iter().chain(inputs);
    let Some(first) = outputs[0].filter(|_| !all().flatten().any(|x| x.is_empty())) else {
        return Ok(());
    };
    let operand = |(number, tensor): (usize, &Option<&Tensor>)| {
        tensor.map(|tensor| {
            let mut operand = tensor.operand(number < outputs.len());
            operand.access.keep |= matches!(layer, Layer::EmbeddingGradient(_));
            (operand, tensor.dtype)
        })
    };
    let operation = Builtin::Network(Network {
        operands: all().enumerate().map(operand).collect(),
        outputs: outputs.len(),
        layer,
    });
    let submitted = first.submit(|group| {
        let verdict = verdict.map(|verdict| verdict.operand(false).access);
        group.draft.required.extend(verdict);
        group.set(CommandKind::Network, Action::Builtin(operation))
    });
    submitted.map(drop)
}

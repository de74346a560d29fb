//! Rows of a table by their indices, and the gradients of such lookups.

use wycl_shaders::DType;
use wycl_shaders::network::{Layer, MAX_RUN};
use wycl_shaders::scalar::carrier;

use super::operands::{Indices, check_floats, check_shape, submit};
use crate::error::{Result, ensure, error};
use crate::tensor::Tensor;
use crate::tensor::layout::Layout;

const NAME: &str = "an embedding";

fn check_rows(rows: usize) -> Result<()> {
    ensure!(
        rows < 1 << 31,
        Invalid,
        "an embedding has under 2^31 rows, not {rows}"
    );
    Ok(())
}

/// The row of the matrix `table` for each of `indices`, along a new last axis.
///
/// It waits for the indices, and one that is out of range is an `OutOfRange` error. In a graph, that
/// error comes from the replay.
pub fn embedding(table: &Tensor, indices: &Tensor) -> Result<Tensor> {
    check_floats(NAME, table, &[])?;
    let &[rows, columns] = table.shape() else {
        return Err(error!(
            Invalid,
            "the table of an embedding is a matrix, not of the shape {:?}",
            table.shape()
        ));
    };
    check_rows(rows)?;
    let checked = Indices::checked(&indices.on(&table.queue)?.flatten()?, rows, None)?;
    let y = table.blank(table.dtype, &[indices.len(), columns])?;
    checked.submit(
        Layer::Embedding,
        &[Some(&y)],
        &[Some(table), Some(&checked.values)],
    )?;
    y.reshape(&[indices.shape(), &[columns]].concat())
}

/// The gradient of a table with that many `rows`, from `dy`, that of the output. The row `padding`
/// gets none, and indices that are out of range count for nothing.
pub fn embedding_gradient(
    dy: &Tensor,
    indices: &Tensor,
    rows: usize,
    padding: Option<usize>,
) -> Result<Tensor> {
    check_floats(NAME, dy, &[])?;
    check_rows(rows)?;
    let columns = dy.shape().last().copied().unwrap_or(0);
    check_shape("the gradient", dy, &[indices.shape(), &[columns]].concat())?;
    let (len, table) = (
        indices.len(),
        dy.blank(carrier(dy.dtype), &[rows, columns])?,
    );
    let indices = Indices::unchecked(&indices.on(&dy.queue)?.flatten()?)?.values;
    let gradients = dy.reshape_or_copy(&[len, columns])?;
    let layer = Layer::EmbeddingGradient(padding.filter(|&row| row < rows).map(|row| row as u32));
    let step = MAX_RUN.min((dy.device().target().max_binding_bytes / 32) as usize);
    for start in (0..len).step_by(step) {
        let part = |x: &Tensor| x.slice(0, start..len.min(start + step));
        let indices = part(&indices)?;
        let order = indices.argsort(0, false)?;
        let inputs = [Some(&part(&gradients)?), Some(&indices), Some(&order)];
        submit(layer.clone(), &[Some(&table)], &inputs)?;
    }
    table.in_dtype(dy.dtype)
}

/// The gradient of the input of [`Tensor::take_along_axis`], which has `shape`, from `dy`, that of
/// the output. It is a scatter that adds the values that meet, and checks the indices as that does.
pub fn gather_gradient(
    dy: &Tensor,
    indices: &Tensor,
    axis: usize,
    shape: &[usize],
) -> Result<Tensor> {
    check_floats("a gather", dy, &[])?;
    Layout::contiguous(shape, 0, DType::I32)?;
    let len = shape.iter().product();
    let positions = Tensor::arange(&dy.queue, DType::I32, 0, len, 1)?.reshape(shape)?;
    let taken = positions.take_along_axis(indices, axis)?;
    check_shape("the gradient", dy, taken.shape())?;
    embedding_gradient(&dy.insert_axis(dy.shape().len())?, &taken, len, None)?.reshape(shape)
}

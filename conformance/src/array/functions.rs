//! Each family of functions once through Rust, against plain loops. The Python tests go further.

use wycl::{Binary, DType, Device, Index, Queue, Random, ScanOp, Statistic, Tensor, Unary};

use crate::support::Outcome;

crate::cases!(
    tensor_formulas_and_reductions_match_loops,
    tensor_sorting_and_indexing_match_loops,
);

const ROWS: usize = 5;
const LEN: usize = 9001;

fn numbers(device: &Device) -> wycl::Result<(Tensor, Vec<i32>)> {
    let x = Random::new(1).integers(&Queue::new(device)?, DType::I32, &[ROWS, LEN], -500..500)?;
    x.to_vec().map(|values| (x, values))
}

fn tensor_formulas_and_reductions_match_loops(device: &Device) -> Outcome {
    let (x, values) = numbers(device)?;
    let halves = Tensor::binary(Binary::FloorDivide, &x.unary(Unary::Negative)?, 2)?;
    let expected: Vec<_> = values
        .iter()
        .map(|value| (-value).div_euclid(2) as i16)
        .collect();
    assert!(halves.cast(DType::I16)?.to_vec::<i16>()? == expected);

    let rows = || values.chunks(LEN);
    let sums: Vec<i64> = rows()
        .map(|row| row.iter().copied().map(i64::from).sum())
        .collect();
    assert_eq!(x.reduce(Statistic::Sum(None), &[1])?.to_vec::<i64>()?, sums);
    let last = x
        .cumulative(ScanOp::Sum, 1, None, true)?
        .index(&[Index::Ellipsis, Index::At(-1)])?;
    assert_eq!(last.to_vec::<i64>()?, sums);
    let first_least = |row: &[i32]| (0..LEN).min_by_key(|&at| row[at]).map(|at| at as i64);
    assert_eq!(
        x.argmin(1)?.to_vec::<i64>()?,
        rows().filter_map(first_least).collect::<Vec<_>>()
    );
    Ok(())
}

fn tensor_sorting_and_indexing_match_loops(device: &Device) -> Outcome {
    let (x, mut values) = numbers(device)?;
    let is_large = Index::Tensor(Tensor::binary(Binary::Greater, &x, 400)?);
    let large: Vec<_> = values
        .iter()
        .copied()
        .filter(|&value| value > 400)
        .collect();
    assert!(x.index(&[is_large])?.to_vec::<i32>()? == large);

    values.chunks_mut(LEN).for_each(<[i32]>::sort_unstable);
    assert!(x.sort(1, false)?.to_vec::<i32>()? == values);
    assert!(
        x.take_along_axis(&x.argsort(1, false)?, 1)?
            .to_vec::<i32>()?
            == values
    );
    assert_eq!(
        x.unique()?.values.to_vec::<i32>()?,
        (-500..500).collect::<Vec<_>>()
    );
    Ok(())
}

//! The algorithms that are built once from snippets and then run many times.

use std::sync::Arc;

use wycl_wgsl::snippets::{Algorithm, Definition, Snippets};

use crate::error::{Result, ensure, error, from_wgsl};
use crate::queue::Event;
use crate::tensor::{Input, Tensor};

pub(super) fn check(
    algorithm: Algorithm,
    arguments: &str,
    preamble: &str,
) -> Result<Arc<Snippets>> {
    let definition = Definition {
        algorithm,
        arguments: arguments.into(),
        preamble: preamble.into(),
    };
    Snippets::new(&definition).map_err(from_wgsl)
}

/// One input for each declared argument, and the first tensor among them.
fn collect<'a>(
    snippets: &Snippets,
    arguments: impl IntoIterator<Item = impl Into<Input<'a>>>,
) -> Result<(Vec<Input<'a>>, &'a Tensor)> {
    let inputs: Vec<Input<'a>> = arguments.into_iter().map(Into::into).collect();
    let (wanted, given) = (snippets.declared().len(), inputs.len());
    ensure!(
        wanted == given,
        KernelArgument,
        "{snippets:?} takes {wanted} arguments, not {given}"
    );
    let first = inputs.iter().find_map(|input| match *input {
        Input::Tensor(tensor) => Some(tensor),
        Input::Scalar(_) => None,
    });
    let first = first.ok_or_else(|| {
        error!(
            KernelArgument,
            "{snippets:?} runs where its first array is, but got none"
        )
    })?;
    Ok((inputs, first))
}

fn submit<'a>(
    snippets: &Arc<Snippets>,
    size: Option<usize>,
    arguments: impl IntoIterator<Item = impl Into<Input<'a>>>,
) -> Result<Event> {
    let (inputs, first) = collect(snippets, arguments)?;
    first.run_snippets(snippets, &inputs, size)
}

fn reduce<'a>(
    snippets: &Arc<Snippets>,
    size: Option<usize>,
    arguments: impl IntoIterator<Item = impl Into<Input<'a>>>,
) -> Result<Tensor> {
    let (mut inputs, first) = collect(snippets, arguments)?;
    let (dtype, len) = snippets.result();
    let result = Tensor::zeros(first.queue(), dtype, len.as_slice())?;
    inputs.push(Input::Tensor(&result));
    first.run_snippets(snippets, &inputs, size)?;
    Ok(result)
}

/// Defines the setters of a builder, with the two that all have.
macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident;)*) => {
        setters! {
            @each
            /// `name: type` for each argument, with commas. A type is `array<T>` or that of a number.
            arguments;
            /// Functions, types and constants for the snippets. They too see `N` and the arguments.
            preamble;
            $($(#[$doc])* $name;)*
        }
    };
    (@each $($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name(mut self, text: impl Into<String>) -> Self {
            self.$name = text.into().into();
            self
        }
    )*};
}

/// Defines the two ways to run an algorithm.
macro_rules! runners {
    ($run:ident -> $result:ty) => {
        /// Submits it to the queue of the first array, with an index for each element of that array.
        ///
        /// Arrays may have any shape and strides, and are indexed in row-major order.
        pub fn run<'a>(
            &self,
            arguments: impl IntoIterator<Item = impl Into<Input<'a>>>,
        ) -> Result<$result> {
            $run(&self.0, None, arguments)
        }

        /// As [`Self::run`], with `size` indices.
        pub fn run_sized<'a>(
            &self,
            size: usize,
            arguments: impl IntoIterator<Item = impl Into<Input<'a>>>,
        ) -> Result<$result> {
            $run(&self.0, Some(size), arguments)
        }
    };
}

/// Combines an item for each index with all those before it, and hands each result to a statement.
///
/// The operator must be associative, and need not commute. The input sees the arrays as they were
/// before the call, whatever the output writes.
#[derive(Clone, Debug)]
pub struct GenericScan(Arc<Snippets>);

impl GenericScan {
    /// Starts a scan of items of the WGSL type `dtype`, which may come from the preamble.
    pub fn builder(dtype: impl Into<String>) -> GenericScanBuilder {
        GenericScanBuilder {
            dtype: dtype.into(),
            arguments: String::new(),
            preamble: String::new(),
            input_expr: String::new(),
            scan_expr: String::new(),
            neutral: String::new(),
            output_statement: String::new(),
            is_segment_start_expr: None,
        }
    }

    runners!(submit -> Event);
}

/// The snippets of a [`GenericScan`].
#[derive(Clone, Debug)]
#[must_use]
pub struct GenericScanBuilder {
    dtype: String,
    arguments: String,
    preamble: String,
    input_expr: String,
    scan_expr: String,
    neutral: String,
    output_statement: String,
    is_segment_start_expr: Option<String>,
}

impl GenericScanBuilder {
    setters! {
        /// The item for `i`. It may run more than once, and must not write.
        input_expr;
        /// The earlier item `a` combined with the later item `b`.
        scan_expr;
        /// The item that changes no other, on either side.
        neutral;
        /// Runs once for each `i`, in no order. It sees `item` (up to and with `i`), `prev_item`
        /// (up to `i`) and `last_item` (the `item` of the last index).
        output_statement;
        /// Whether the scan starts again at `i`, whose input is `a`. It always starts at index zero.
        is_segment_start_expr;
    }

    /// Checks the snippets. An error is `Build`, with the parameter and the place in it.
    pub fn build(self) -> Result<GenericScan> {
        let algorithm = Algorithm::Scan {
            dtype: self.dtype,
            input_expr: self.input_expr,
            scan_expr: self.scan_expr,
            neutral: self.neutral,
            output_statement: self.output_statement,
            is_segment_start_expr: self.is_segment_start_expr,
        };
        check(algorithm, &self.arguments, &self.preamble).map(GenericScan)
    }
}

/// Combines an item for each index, in order. Floats repeat bit for bit on one device.
///
/// The result is a new tensor: with no axes for a scalar item, and otherwise a vector of the item's
/// scalars. If those differ in type, it holds their bits as `U32`, two for one of 64 bits.
#[derive(Clone, Debug)]
pub struct Reduction(Arc<Snippets>);

impl Reduction {
    /// Starts a reduction of items of the WGSL type `dtype`, which may come from the preamble.
    pub fn builder(dtype: impl Into<String>) -> ReductionBuilder {
        ReductionBuilder {
            dtype: dtype.into(),
            arguments: String::new(),
            preamble: String::new(),
            map_expr: String::new(),
            reduce_expr: String::new(),
            neutral: String::new(),
        }
    }

    runners!(reduce -> Tensor);
}

/// The snippets of a [`Reduction`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ReductionBuilder {
    dtype: String,
    arguments: String,
    preamble: String,
    map_expr: String,
    reduce_expr: String,
    neutral: String,
}

impl ReductionBuilder {
    setters! {
        /// The item for `i`. It must not write.
        map_expr;
        /// The earlier item `a` combined with the later item `b`. It must be associative.
        reduce_expr;
        /// The item that changes no other, on either side.
        neutral;
    }

    /// Checks the snippets. An error is `Build`, with the parameter and the place in it.
    pub fn build(self) -> Result<Reduction> {
        let algorithm = Algorithm::Reduction {
            dtype: self.dtype,
            map_expr: self.map_expr,
            reduce_expr: self.reduce_expr,
            neutral: self.neutral,
        };
        check(algorithm, &self.arguments, &self.preamble).map(Reduction)
    }
}

/// Runs a statement once for each index, in no order.
#[derive(Clone, Debug)]
pub struct Elementwise(Arc<Snippets>);

impl Elementwise {
    /// Starts one with no arguments and no statement.
    pub fn builder() -> ElementwiseBuilder {
        ElementwiseBuilder::default()
    }

    runners!(submit -> Event);
}

/// The snippets of an [`Elementwise`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ElementwiseBuilder {
    arguments: String,
    preamble: String,
    operation: String,
}

impl ElementwiseBuilder {
    setters! {
        /// The statements for `i`, which `return` leaves. `n` is another name for `N`.
        operation;
    }

    /// Checks the snippets. An error is `Build`, with the parameter and the place in it.
    pub fn build(self) -> Result<Elementwise> {
        let operation = self.operation;
        check(
            Algorithm::Elementwise { operation },
            &self.arguments,
            &self.preamble,
        )
        .map(Elementwise)
    }
}

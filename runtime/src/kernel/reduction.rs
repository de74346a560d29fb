//! Reductions over the invocations of a launch.

use std::fmt;

use smallvec::SmallVec;
use wycl_shaders::View;
use wycl_wgsl::{Combiner, ElementType};

use crate::buffer::mode::Writable;
use crate::buffer::{Accessor, Operand, RawAccess};
use crate::element::{Element, element_type};
use crate::error::{Result, ensure};

/// An argument that combines one `var<private>` of all invocations into one element of a buffer.
///
/// Each invocation finds the variable at the identity and accumulates into it. The old value of
/// the element takes part too, unless [`Reduction::initialize_to_identity`] is set. The order is
/// fixed, so floats repeat bit for bit on one device. Its position among the arguments is free.
#[derive(Clone)]
pub struct Reduction {
    variable: String,
    combiner: Combiner,
    pub(super) result: Operand,
    element: ElementType,
    initialize_to_identity: bool,
}

macro_rules! combiners {
    ($($(#[$doc:meta])* $name:ident => $combiner:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name<T: Element>(variable: &str, result: Accessor<T, impl Writable>) -> Self {
            Self::new(variable, Combiner::$combiner, result)
        }
    )*};
}

impl Reduction {
    fn new<T: Element>(
        variable: &str,
        combiner: Combiner,
        result: Accessor<T, impl Writable>,
    ) -> Self {
        Self::of(variable, combiner, result.raw(), element_type::<T>())
    }

    pub(crate) fn of(
        variable: &str,
        combiner: Combiner,
        mut access: RawAccess,
        element: ElementType,
    ) -> Self {
        access.keep = true;
        let width = access.footprint.unit(element.size);
        Self {
            variable: variable.into(),
            combiner,
            result: access.into_operand(width),
            element,
            initialize_to_identity: false,
        }
    }

    combiners! {
        /// The sum of `variable`.
        sum => Sum;
        /// The product of `variable`.
        product => Product;
        /// The least value of `variable`.
        min => Min;
        /// The greatest value of `variable`.
        max => Max;
        /// The bitwise and of `variable`.
        and => And;
        /// The bitwise or of `variable`.
        or => Or;
        /// The bitwise exclusive or of `variable`.
        xor => Xor;
    }

    /// Combines `variable` with the kernel's own `fn function(a: T, b: T) -> T`, which must be
    /// associative and commutative.
    pub fn with_function<T: Element>(
        variable: &str,
        function: &str,
        identity: T,
        result: Accessor<T, impl Writable>,
    ) -> Self {
        let identity = SmallVec::from_slice(bytemuck::bytes_of(&identity));
        Self::new(
            variable,
            Combiner::Function {
                name: function.into(),
                identity,
            },
            result,
        )
    }

    /// Leaves the old value of the result out.
    #[must_use]
    pub fn initialize_to_identity(mut self) -> Self {
        self.initialize_to_identity = true;
        self.result.access.keep = false;
        self
    }

    /// `bind` enters the result among the buffers of the command.
    pub(crate) fn lower(
        &self,
        bind: impl FnOnce(&Operand) -> View,
    ) -> Result<wycl_wgsl::Reduction> {
        let count = self.result.access.footprint.size() / self.element.size;
        ensure!(
            count == 1,
            KernelArgument,
            "the result of the reduction of {:?} has {count} elements, not 1",
            self.variable
        );
        Ok(wycl_wgsl::Reduction {
            variable: self.variable.clone(),
            combiner: self.combiner.clone(),
            result: bind(&self.result),
            element: self.element,
            initialize_to_identity: self.initialize_to_identity,
        })
    }
}

impl fmt::Debug for Reduction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Reduction({}, {:?})", self.variable, self.combiner)
    }
}

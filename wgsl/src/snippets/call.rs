//! One run of snippets.

use std::sync::Arc;

use wycl_shaders::snippets::{self, Call, Frame};
use wycl_shaders::{PlanError, Planner, Shader, View};

use super::Snippets;
use super::program::Joined;
use crate::Error;

/// Snippets with their arguments, whose arrays are of type `V`.
#[derive(Clone, Debug)]
pub struct Run<V> {
    /// The code.
    pub snippets: Arc<Snippets>,
    /// Arguments that fit its parameters.
    pub call: Call<V>,
}

impl<V> Run<V> {
    /// Converts the arrays.
    pub fn map<U>(&self, f: impl FnMut(&V) -> U) -> Run<U> {
        let Call {
            len,
            arrays,
            values,
        } = &self.call;
        Run {
            snippets: self.snippets.clone(),
            call: Call {
                len: *len,
                arrays: arrays.iter().map(f).collect(),
                values: values.clone(),
            },
        }
    }
}

impl Run<View> {
    /// Checks it against the device, and adds its dispatches to the plan.
    pub fn plan(&self, planner: &mut Planner<'_>) -> Result<(), Error> {
        let Snippets {
            outline,
            aspects,
            programs,
            ..
        } = &*self.snippets;
        if let Some(aspect) = aspects
            .iter()
            .find(|&aspect| !planner.target.aspects.has(aspect))
        {
            return Err(Error::KernelNotSupported(format!(
                "this {} needs the aspect {aspect}, which the device lacks",
                outline.name
            )));
        }
        if let Some([a, b]) = snippets::overlapping_outputs(outline, &self.call) {
            return Err(Error::KernelArgument(format!(
                "the arrays `{a}` and `{b}` are both written and may share elements; pass them as one"
            )));
        }
        let join = |frame: &Frame| {
            let make = || Ok(Arc::new(Joined::new(&self.snippets, frame)?));
            match programs.get_or_make(frame, make) {
                Ok(program) => Ok(Shader::Custom(program)),
                Err(error) => Err(PlanError::Internal(error.to_string())),
            }
        };
        Ok(snippets::plan(planner, outline, &self.call, &join)?)
    }
}

//! A frame and its snippets, as one program.

use std::fmt;

use wycl_shaders::snippets::Frame;
use wycl_shaders::{PlanError, Program, Target};

use super::Snippets;
use super::compose::DIRECTIVES;
use crate::adapt::accessors::redirect;
use crate::check::{validator, with_causes};
use crate::digest::digest;

pub(super) struct Joined {
    name: &'static str,
    source: String,
    id: u128,
}

impl Joined {
    pub fn new(snippets: &Snippets, frame: &Frame) -> Result<Self, PlanError> {
        let source = [
            DIRECTIVES,
            &frame.source(&snippets.outline)?,
            &snippets.source,
        ]
        .concat();
        Ok(Self {
            name: snippets.outline.name,
            source,
            id: digest(&(snippets.digest, frame)),
        })
    }
}

impl Program for Joined {
    fn id(&self) -> u128 {
        self.id
    }

    fn name(&self) -> &str {
        self.name
    }

    fn source(&self) -> &str {
        &self.source
    }

    fn module(&self, _: &Target) -> Result<naga::Module, PlanError> {
        let joined = wycl_shaders::scalar::parse(&self.source)
            .map_err(|error| PlanError::Internal(error.emit_to_string(&self.source)))?;
        let info = (validator().validate(&joined))
            .map_err(|error| PlanError::Internal(with_causes(error.as_inner())))?;
        Ok(redirect(&joined, &info))
    }
}

impl fmt::Debug for Joined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Joined")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}

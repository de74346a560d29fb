//! Commands that the host ends: the claims of host accessors and leases, and user events.

use std::sync::Arc;

use super::primitives::thread;
use super::submit::Edges;
use super::{Content, Engine, Entry, Outcome, Patience, Resource, State, StreamHandle, Ticket};
use crate::error::{Result, error};
use crate::region::Footprint;
use crate::schedule::{Lane, NodeId, Role};

/// A holder's place in the order. Dropping it, before or after its turn, gives the place up.
pub(crate) struct Claim {
    engine: &'static Engine,
    pub(super) node: NodeId,
}

impl Claim {
    /// With `is_owned`, waits that depend on the claim depend on the calling thread. Unless it
    /// `may_wait`, one that has to is refused before any other thread can be ordered behind it.
    pub fn new(
        engine: &'static Engine,
        resource: &Resource,
        footprint: Footprint,
        writes: bool,
        is_owned: bool,
        may_wait: bool,
    ) -> Result<Self> {
        resource.attach(engine);
        if !may_wait {
            engine.nudge();
        }
        let node = engine.change(|state, effects| {
            let node = state.claim(Lane::Host, resource, footprint, writes);
            if !may_wait && state.schedule.predecessors(node).next().is_some() {
                state.finish(node, effects);
                return Err(error!(NotReady, "earlier work has not finished"));
            }
            if is_owned {
                state.own(node, thread::current().id());
            }
            Ok(node)
        })?;
        Ok(Self { engine, node })
    }

    /// As [`Self::new`], for a holder that feeds the hardware queue of `stream`. It is granted once
    /// the commands there that it follows have been issued.
    pub fn beside(
        stream: &StreamHandle,
        resource: &Resource,
        footprint: Footprint,
        writes: bool,
        is_owned: bool,
    ) -> Self {
        let engine = stream.engine;
        resource.attach(engine);
        let node = engine.change(|state, _| {
            let node = state.claim(Lane::Beside(stream.id), resource, footprint, writes);
            if is_owned {
                state.own(node, thread::current().id());
            }
            node
        });
        Self { engine, node }
    }

    /// Waits for this claim and `other` as one, so that a deadlock behind either is seen at once.
    pub fn wait(&self, other: Option<&Self>, patience: Patience) -> Result<()> {
        match other {
            None => self.engine.wait(&[self.node], patience),
            Some(other) => self.engine.wait(&[other.node, self.node], patience),
        }
    }

    pub async fn granted(&self) -> Result<()> {
        self.engine.reached(self.node).await
    }
}

impl State {
    fn claim(&mut self, lane: Lane, on: &Resource, footprint: Footprint, writes: bool) -> NodeId {
        let content = Content::Claim {
            buffer: on.id,
            footprint,
        };
        let node = self.schedule.reserve(lane, Entry::new(content, None));
        let (role, mut edges) = (if writes { Role::Claim } else { Role::Read }, Edges::new());
        self.track(node, on, &footprint, role, &mut edges);
        self.schedule.arm(node, edges);
        node
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.engine.check_not_inherited().is_ok() {
            self.engine
                .change(|state, effects| state.finish(self.node, effects));
        }
    }
}

/// A command that ends when the host says so.
pub(crate) struct Signal {
    pub ticket: Ticket,
}

impl Signal {
    pub fn new(engine: &'static Engine) -> Self {
        let outcome = Arc::new(Outcome::default());
        let entry = Entry::new(Content::Signal, Some(outcome.clone()));
        let node = engine.change(|state, _| state.schedule.reserve(Lane::Host, entry));
        Self {
            ticket: Ticket {
                engine,
                node,
                outcome,
            },
        }
    }

    /// Only the first call counts.
    pub fn end(&self, result: Result<()>) {
        let Ticket {
            engine,
            node,
            outcome,
        } = &self.ticket;
        if engine.check_not_inherited().is_ok() {
            engine.change(|state, effects| {
                if let (true, Err(error)) = (state.schedule.is_live(*node), &result) {
                    outcome.fail(error);
                }
                state.finish(*node, effects)
            });
        }
    }
}

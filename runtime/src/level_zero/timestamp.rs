//! The times of the command that signals an event.

use super::fence::has_ended;
use crate::queue::Source;
use crate::{Event, Node, Profile};

/// The submitted commands that signal one event.
#[derive(Default)]
pub(super) struct Timestamps {
    /// Each is a command, or a replay and a node of it.
    commands: Vec<(Event, Option<Node>)>,
    latest: Option<Profile>,
    /// How many are being submitted. They can signal before they are added.
    pub announced: usize,
}

/// Unlike [`Event::node_profile`], this does not wait for the rest of a replay, which the caller
/// may be holding up.
fn times(event: &Event, node: Option<Node>) -> Option<Profile> {
    let Source::Submitted(ticket, steps) = &event.0 else {
        return None;
    };
    let [first, last] = match node {
        None => [&ticket.outcome; 2],
        Some(node) => (steps.as_ref()?.of(node).ok()?).map(|step| &ticket.outcome.steps()[step]),
    };
    let ([submit, start, _], [.., end]) = first.times().zip(last.times())?;
    Some(Profile { submit, start, end })
}

impl Timestamps {
    pub fn add(&mut self, event: &Event, node: Option<Node>) {
        if self.commands.len() == self.commands.capacity() {
            self.latest();
            self.commands.reserve(self.commands.len());
        }
        self.commands.push((event.clone(), node));
    }

    /// The times of the one that ended last.
    pub fn latest(&mut self) -> Option<Profile> {
        self.commands.retain(|(event, node)| {
            let is_over = has_ended(event);
            let times = times(event, *node);
            self.latest = (self.latest.into_iter().chain(times)).max_by_key(|times| times.end);
            !is_over && times.is_none()
        });
        self.latest
    }
}

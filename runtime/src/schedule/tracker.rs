//! Who last used each byte of a buffer.

use smallvec::SmallVec;

use super::{pop_dead, push_pruning};
use crate::region::{Footprint, RegionMap};

/// How a command takes part in the ordering of some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    Read,
    /// Stands in for every earlier user from now on.
    Write,
    /// A host accessor's write. It can be withdrawn before its turn, so it stands in for nobody.
    Claim,
    /// Device commands on an allocation, which get no edges to each other.
    LooseRead,
    LooseWrite,
}

impl Role {
    pub fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::LooseRead)
    }

    fn is_loose(self) -> bool {
        matches!(self, Self::LooseRead | Self::LooseWrite)
    }

    fn hazard_after(self, earlier: Self) -> Option<Hazard> {
        match (earlier.writes(), self.writes()) {
            _ if self.is_loose() && earlier.is_loose() => None,
            (false, false) => None,
            (true, false) => Some(Hazard::ReadAfterWrite),
            (false, true) => Some(Hazard::WriteAfterRead),
            (true, true) => Some(Hazard::WriteAfterWrite),
        }
    }
}

/// The reason for an edge between two commands that share bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hazard {
    /// The later command reads what the earlier one writes.
    ReadAfterWrite,
    /// The later command writes what the earlier one reads.
    WriteAfterRead,
    /// Both write.
    WriteAfterWrite,
}

type List<Id> = SmallVec<[Id; 2]>;

const RARE_ROLES: [Role; 3] = [Role::Claim, Role::LooseRead, Role::LooseWrite];

/// The last writer of some bytes, and everyone who has used them since.
#[derive(Clone, Debug, PartialEq)]
struct Users<Id> {
    writer: Option<Id>,
    readers: List<Id>,
    /// One list for each of [`RARE_ROLES`].
    rare: Option<Box<[List<Id>; 3]>>,
}

impl<Id: Copy + PartialEq> Users<Id> {
    const NONE: Self = Self {
        writer: None,
        readers: SmallVec::new_const(),
        rare: None,
    };

    fn conflicts(&self, role: Role, edge: &mut impl FnMut(Id, Hazard)) {
        let mut follow = |earlier: Role, ids: &[Id]| {
            if let Some(hazard) = role.hazard_after(earlier) {
                ids.iter().for_each(|&id| edge(id, hazard));
            }
        };
        follow(Role::Write, self.writer.as_slice());
        follow(Role::Read, &self.readers);
        if let Some(lists) = &self.rare {
            (RARE_ROLES.iter().zip(lists.iter())).for_each(|(&role, ids)| follow(role, ids));
        }
    }

    /// Returns how many finished users it came across.
    fn add(&mut self, id: Id, role: Role, is_live: &impl Fn(Id) -> bool) -> usize {
        let list = match RARE_ROLES.iter().position(|&rare| rare == role) {
            Some(index) => &mut self.rare.get_or_insert_default()[index],
            None if role == Role::Read => &mut self.readers,
            None => {
                *self = Self::NONE;
                self.writer = Some(id);
                return 0;
            }
        };
        if list.last() == Some(&id) {
            return 0;
        }
        let finished = pop_dead(list, |&id| is_live(id));
        push_pruning(list, id, |&id| is_live(id));
        finished
    }

    /// Forgets finished users, and counts the rest.
    fn prune(&mut self, is_live: &impl Fn(Id) -> bool) -> usize {
        self.writer.take_if(|id| !is_live(*id));
        let mut live = 0;
        for list in self.rare.iter_mut().flat_map(|lists| lists.iter_mut()) {
            list.retain(|id| is_live(*id));
            live += list.len();
        }
        if live == 0 {
            self.rare = None;
        }
        self.readers.retain(|id| is_live(*id));
        live + self.readers.len()
    }
}

/// Derives the edges between the commands on one buffer.
#[derive(Clone, Debug)]
pub(crate) struct Tracker<Id> {
    users: RegionMap<Users<Id>>,
    /// Records, or the users that they meet if those are more, left before the next sweep for finished commands.
    until_sweep: usize,
}

const MIN_SWEEP_INTERVAL: usize = 64;

impl<Id: Copy + PartialEq> Tracker<Id> {
    pub fn new(len: u64) -> Self {
        Self {
            users: RegionMap::new(len, Users::NONE),
            until_sweep: MIN_SWEEP_INTERVAL,
        }
    }

    /// Reports the users that a new access would have to follow.
    pub fn conflicts(&self, footprint: &Footprint, role: Role, mut edge: impl FnMut(Id, Hazard)) {
        self.users
            .visit(footprint, |_, users| users.conflicts(role, &mut edge));
    }

    /// The bytes that one of the `chosen` users writes.
    pub fn written_by(&self, chosen: impl Fn(Id) -> bool) -> Vec<Footprint> {
        let mut pieces = Vec::new();
        self.users.visit(&self.users.all(), |piece, users| {
            let mut is_written = false;
            users.conflicts(Role::Read, &mut |id, _| is_written |= chosen(id));
            pieces.extend(is_written.then_some(piece));
        });
        pieces
    }

    /// Records an access by `id`, and reports the users that it must follow. These can repeat, and
    /// can include finished ones and `id` itself.
    pub fn record(
        &mut self,
        id: Id,
        footprint: &Footprint,
        role: Role,
        is_live: impl Fn(Id) -> bool,
        mut edge: impl FnMut(Id, Hazard),
    ) {
        let mut met = 0;
        self.users.update(footprint, |users| {
            users.conflicts(role, &mut |earlier, hazard| {
                met += 1;
                edge(earlier, hazard);
            });
            met += users.add(id, role, &is_live);
        });
        self.until_sweep = self.until_sweep.saturating_sub(met.max(1));
        if self.until_sweep == 0 {
            // Waiting for as much work as there are survivors keeps the sweeps' share of it constant.
            let mut survivors = 0;
            self.users.update(&self.users.all(), |users| {
                survivors += users.prune(&is_live) + usize::from(users.writer.is_some());
            });
            self.until_sweep = survivors.max(MIN_SWEEP_INTERVAL);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::region::footprint::tests::{LEN, any_footprint, bytes, seeded};

    /// The rule of the contract, stated without the tracker's own tables.
    fn must_be_ordered(a: &(Footprint, Role), b: &(Footprint, Role)) -> bool {
        use Role::{LooseRead, LooseWrite, Read};
        let both_in = |roles: [Role; 2]| roles.contains(&a.1) && roles.contains(&b.1);
        let in_b: BTreeSet<_> = bytes(&b.0).into_iter().collect();
        !both_in([Read, LooseRead])
            && !both_in([LooseRead, LooseWrite])
            && bytes(&a.0).iter().any(|byte| in_b.contains(byte))
    }

    fn any_role() -> impl Strategy<Value = Role> {
        use Role::{Claim, LooseRead, LooseWrite, Read, Write};
        proptest::sample::select(vec![Read, Read, Write, Write, Claim, LooseRead, LooseWrite])
    }

    proptest! {
        #![proptest_config(seeded(200))]

        /// Commands finish `in_flight` steps after they were recorded, so sweeps take part.
        #[test]
        fn agrees_with_a_per_byte_model(
            accesses in proptest::collection::vec((any_footprint(), any_role()), 1..150),
            in_flight in 1..150usize,
        ) {
            let mut tracker = Tracker::new(LEN);
            let mut ancestors: Vec<BTreeSet<usize>> = Vec::new();
            for (id, access) in accesses.iter().enumerate() {
                let is_live = |earlier: usize| earlier + in_flight >= id;
                let mut edges = BTreeSet::new();
                tracker.record(id, &access.0, access.1, is_live, |earlier, _| {
                    edges.insert(earlier);
                });
                let mut reached = edges.clone();
                for &earlier in &edges {
                    prop_assert!(must_be_ordered(&accesses[earlier], access), "needless edge");
                    // A claim can be withdrawn, so no order may rest on it.
                    if accesses[earlier].1 != Role::Claim {
                        reached.extend(&ancestors[earlier]);
                    }
                }
                for earlier in (0..id).filter(|&earlier| is_live(earlier)) {
                    let needed = must_be_ordered(&accesses[earlier], access);
                    prop_assert!(!needed || reached.contains(&earlier), "missing edge");
                }
                ancestors.push(reached);
            }
        }
    }

    #[test]
    fn later_accesses_do_not_pay_for_a_finished_burst_of_reads() {
        for role in [Role::Claim, Role::Read] {
            let (mut tracker, all) = (Tracker::new(4000), Footprint::range(0..4000));
            (1000..6000).for_each(|id| tracker.record(id, &all, Role::Read, |_| true, |_, _| {}));
            for id in 0..10 {
                let row = Footprint::range(id * 4..id * 4 + 4);
                tracker.record(id, &row, role, |user| user == id, |_, _| {});
            }
            let mut remembered = 0;
            tracker.conflicts(&all, Role::Write, |_, _| remembered += 1);
            assert!((1..=10).contains(&remembered), "{remembered}");
        }
    }

    #[test]
    fn finished_commands_are_forgotten() {
        let mut tracker = Tracker::new(1 << 20);
        for id in 0..100_000u64 {
            let is_live = |earlier| earlier + 10 > id;
            let role = if id % 2 == 0 { Role::Read } else { Role::Write };
            tracker.record(
                id,
                &Footprint::range(id * 8..id * 8 + 4),
                role,
                is_live,
                |_, _| {},
            );
        }
        let mut remembered = 0;
        tracker.conflicts(&Footprint::range(0..1 << 20), Role::Write, |_, _| {
            remembered += 1
        });
        assert!(
            (10..=10 + MIN_SWEEP_INTERVAL).contains(&remembered),
            "{remembered}"
        );
    }
}

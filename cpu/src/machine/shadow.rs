//! What checking mode remembers of the accesses to each word, and which of them race.

use crate::lanes::{MAX_LANES, SUBGROUP};
use crate::program::Site;

/// One access: its phase, its site and its invocation's local index. Zero means none.
///
/// Workgroups run one after another, and a new phase starts with each and at each barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct Access(u64);

impl Access {
    const LOCAL_BITS: u32 = MAX_LANES.ilog2();

    pub fn new(phase: u32, site: u32, local: usize) -> Self {
        Self(u64::from(phase) << 32 | u64::from(site) << Self::LOCAL_BITS | local as u64)
    }

    pub fn phase(self) -> u32 {
        (self.0 >> 32) as u32
    }

    pub fn site(self) -> usize {
        (self.0 as u32 >> Self::LOCAL_BITS) as usize
    }

    pub fn local(self) -> usize {
        self.0 as usize % MAX_LANES
    }
}

/// Which earlier accesses to one kind of memory come before whatever happens now.
#[derive(Clone)]
pub(super) struct Order {
    /// Phases up to this one do not count: zero, or all before this workgroup for its own memory.
    pub forgotten: u32,
    /// The first phase of this workgroup.
    pub group: u32,
    /// For each subgroup, the first phase that no barrier separates it from.
    pub subgroups: [u32; MAX_LANES / SUBGROUP],
    /// The same for the whole workgroup.
    pub barrier: u32,
}

impl Order {
    /// Whether nothing orders `earlier` before the accesses of invocation `local`.
    #[inline(always)]
    fn concurrent(&self, earlier: Access, local: usize) -> bool {
        let phase = earlier.phase();
        if phase < self.group {
            return phase > self.forgotten;
        }
        let subgroup = local / SUBGROUP;
        let together = earlier.local() / SUBGROUP == subgroup && phase < self.subgroups[subgroup];
        phase >= self.barrier && earlier.local() != local && !together
    }
}

/// The accesses to one word that a later one could race with. All zeros is a valid start.
#[repr(C)]
pub(super) struct History {
    write: Access,
    /// Two readers are enough: any writer is a different invocation from one of them.
    reads: [Access; 2],
}

impl History {
    /// Records an access, and returns an earlier one that it races with.
    #[inline(always)]
    pub fn record(
        &mut self,
        access: Access,
        site: Site,
        order: &Order,
        sites: &[Site],
    ) -> Option<Access> {
        let concurrent = |earlier| order.concurrent(earlier, access.local());
        let races = |earlier: &Access| {
            concurrent(*earlier) && !(site.atomic && sites[earlier.site()].atomic)
        };
        if races(&self.write) {
            return Some(self.write);
        }
        if site.writes {
            // Of concurrent atomics, the first is the one that a later plain access could miss.
            if !concurrent(self.write) {
                self.write = access;
            }
            return self.reads.into_iter().find(races);
        }
        let [first, second] = &mut self.reads;
        if !concurrent(*first) {
            *first = access;
        } else if !concurrent(*second) || second.local() / SUBGROUP == first.local() / SUBGROUP {
            // Readers in two subgroups still show a race after one of them passes a subgroup barrier.
            *second = access;
        }
        None
    }
}

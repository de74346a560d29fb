//! How a workgroup is shared among lines: the host's side of `common/lanes.wgsl`.

/// Teams of lanes, each team on a line of its own.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lanes {
    /// The invocations on each line: a power of two.
    pub count: u64,
    /// The lines in a workgroup.
    pub teams: u64,
    /// Whether neighbouring invocations are on one line, rather than on neighbouring lines.
    pub adjacent: bool,
}

/// Lines to be walked by workgroups.
#[derive(Clone, Copy, Debug)]
pub(super) struct Walk {
    pub lines: u64,
    /// The steps that one lane would take along a line.
    pub steps: u64,
    /// Whether memory is more nearly contiguous along a line than across the lines.
    pub is_along_memory: bool,
}

impl Walk {
    /// The fewest neighbouring invocations whose accesses use whole cache lines.
    const COALESCED: u64 = 32;

    /// Lanes that follow the layout of memory, and as far as that allows make `groups` workgroups.
    pub fn lanes(self, threads: u16, groups: u64) -> Lanes {
        let threads = u64::from(threads);
        let useful = self.steps.next_power_of_two().min(threads);
        let to_fill_device = (groups * threads).div_ceil(self.lines).next_power_of_two();
        let count = if self.is_along_memory {
            to_fill_device.max(Self::COALESCED)
        } else {
            to_fill_device.min(threads / self.lines.next_power_of_two().min(Self::COALESCED))
        };
        let count = count.min(useful);
        Lanes {
            count,
            teams: threads / count,
            adjacent: self.is_along_memory,
        }
    }
}

impl Lanes {
    /// The fields `lane_bits` and `lanes_adjacent`.
    pub fn params(self) -> [u32; 2] {
        [self.count.trailing_zeros(), self.adjacent.into()]
    }
}

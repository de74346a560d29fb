//! The messages of checking mode.

use super::batch::Batching;
use crate::Error;
use crate::program::{OUTSIDE, Place, Program, Symbols};
use crate::shape::path;

/// Source lines are cut to this many characters.
const MAX_QUOTE: usize = 160;

/// An invocation at a site.
#[derive(Clone, Copy)]
pub(super) struct Invocation {
    pub group: u64,
    pub local: usize,
    pub site: usize,
}

pub(super) struct Reporter<'a> {
    pub program: &'a Program,
    pub symbols: &'a Symbols,
    pub batching: &'a Batching,
}

impl Reporter<'_> {
    pub fn stray_index(&self, by: Invocation, region: usize, index: i64, len: u32) -> Error {
        let (kernel, access) = (&self.program.name, self.access(by));
        let variable = match &self.program.regions[region].name {
            Some(name) => format!("`{name}`"),
            None => "a value".into(),
        };
        let fault = match index == OUTSIDE.into() {
            true => "an index is out of range".into(),
            false => format!("index {index} is out of range for a length of {len}"),
        };
        Error::OutOfRange(format!(
            "kernel `{kernel}`: {fault} in {variable}\n{access}"
        ))
    }

    pub fn short_binding(&self, by: Invocation, region: usize, offset: usize, len: usize) -> Error {
        let (kernel, scalar, access) = (
            &self.program.name,
            self.scalar(region, offset, 0),
            self.access(by),
        );
        Error::OutOfRange(format!(
            "kernel `{kernel}`: `{scalar}` at byte {offset} is out of range for the {len} bytes bound\n{access}"
        ))
    }

    pub fn race(
        &self,
        parties: [Invocation; 2],
        region: usize,
        offset: usize,
        shift: u32,
    ) -> Error {
        let (kernel, scalar) = (&self.program.name, self.scalar(region, offset, shift));
        let advice = match self.program.regions[region].place {
            _ if parties[0].group != parties[1].group => {
                "Nothing orders different workgroups: use atomics, or a second kernel."
            }
            Place::Workgroup(_) => "Put a workgroupBarrier() between them, or use atomics.",
            _ => "Put a storageBarrier() between them, or use atomics.",
        };
        let [first, second] = parties.map(|party| self.access(party));
        Error::Race(format!(
            "kernel `{kernel}`: data race on `{scalar}`\n{first}\n{second}\n{advice}"
        ))
    }

    pub fn missed_barrier(&self, present: Invocation, absent: Invocation) -> Error {
        let (kernel, line) = (&self.program.name, self.line(present.site));
        let (present, absent) = (self.ids(present), self.ids(absent));
        Error::Race(format!(
            "kernel `{kernel}`: only part of a workgroup reaches the barrier at {line}\n  \
             reached by {present}\n  missed by {absent}\n\
             Every invocation of a workgroup must reach each barrier together."
        ))
    }

    /// The name of the scalar at byte `offset` of a region, such as `bodies[3].mass`.
    fn scalar(&self, region: usize, offset: usize, shift: u32) -> String {
        let region = &self.program.regions[region];
        let path = region
            .ty
            .and_then(|ty| path(&self.symbols.types, ty, offset as u32, shift).ok());
        format!(
            "{}{}",
            region.name.as_deref().unwrap_or("_"),
            path.unwrap_or_default()
        )
    }

    fn access(&self, by: Invocation) -> String {
        let site = self.symbols.sites[by.site];
        let atomic = if site.atomic { "atomic " } else { "" };
        let kind = if site.writes { "write" } else { "read" };
        format!(
            "  {atomic}{kind} by {} at {}",
            self.ids(by),
            self.line(by.site)
        )
    }

    fn ids(&self, invocation: Invocation) -> String {
        let size = self.program.workgroup_size.map(u64::from);
        let group = self.batching.group_id(invocation.group).map(u64::from);
        let index = invocation.local as u64;
        let local = [
            index % size[0],
            index / size[0] % size[1],
            index / size[0] / size[1],
        ];
        let global = [0, 1, 2].map(|axis| group[axis] * size[axis] + local[axis]);
        let [global, group, local] =
            [global, group, local].map(|[x, y, z]| format!("({x}, {y}, {z})"));
        format!("invocation {global} [workgroup {group}, local {local}]")
    }

    fn line(&self, site: usize) -> String {
        let (source, span) = (&self.symbols.source, self.symbols.sites[site].span);
        let Some(before) = span.to_range().and_then(|range| source.get(..range.start)) else {
            return "a line that wycl added".into();
        };
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let text = source[start..].lines().next().unwrap_or_default();
        let text = text.trim_start_matches('\u{feff}').trim();
        let quote: String = text.chars().take(MAX_QUOTE).collect();
        let cut = if quote.len() < text.len() { " ..." } else { "" };
        format!("line {}: {quote}{cut}", before.matches('\n').count() + 1)
    }
}

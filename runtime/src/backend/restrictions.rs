//! Making a device weaker than it is, as settings and tests ask.

use wycl_shaders::{Aspect, Aspects, Choice};

use super::Profile;
use crate::error::{Result, ensure, error};

#[derive(Clone, Debug, Default)]
pub(crate) struct Restrictions {
    pub disabled: Vec<Aspect>,
    pub limits: Vec<(Limit, u64)>,
    pub withhold_scan_tiles: u32,
    pub check: Option<bool>,
    pub deterministic: bool,
    pub wants_sentinel: bool,
    /// In place of those that `wycl tune` has stored.
    pub choices: Option<Vec<Choice>>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Limit {
    Binding,
    Allocation,
    Bindings,
    Workgroups,
    Invocations,
    LocalMemory,
    Immediates,
}

/// Each limit with its name and the lowest value that the built-in kernels can work with.
const LIMITS: [(Limit, &str, u64); 7] = [
    (Limit::Binding, "binding", 4096),
    (Limit::Allocation, "allocation", 4096),
    (Limit::Bindings, "bindings", 8),
    (Limit::Workgroups, "workgroups", 2),
    (Limit::Invocations, "invocations", 256),
    (Limit::LocalMemory, "local_memory", 16 << 10),
    (Limit::Immediates, "immediates", 0),
];

fn terms(text: &str) -> impl Iterator<Item = &str> {
    text.split(',')
        .map(str::trim)
        .filter(|term| !term.is_empty())
}

impl Restrictions {
    /// Adds a list such as `fp64,subgroups`.
    pub fn disable(&mut self, text: &str) -> Result<()> {
        for term in terms(text) {
            let aspect = Aspect::ALL
                .iter()
                .find(|aspect| aspect.name().eq_ignore_ascii_case(term));
            self.disabled.push(*aspect.ok_or_else(|| {
                let names: Vec<_> = Aspect::ALL.iter().map(|aspect| aspect.name()).collect();
                error!(
                    Invalid,
                    "{term:?} is no aspect; the aspects are {}",
                    names.join(", ")
                )
            })?);
        }
        Ok(())
    }

    /// Adds a list such as `binding=64K,workgroups=7`.
    pub fn lower(&mut self, text: &str) -> Result<()> {
        for term in terms(text) {
            let (name, value) = term.split_once('=').unwrap_or((term, ""));
            let known = LIMITS
                .iter()
                .find(|limit| limit.1.eq_ignore_ascii_case(name.trim()));
            let &(limit, name, lowest) = known.ok_or_else(|| {
                let names = LIMITS.map(|limit| limit.1).join(", ");
                error!(Invalid, "{name:?} is no limit; the limits are {names}")
            })?;
            let value = parse_size(value).ok_or_else(|| {
                error!(
                    Invalid,
                    "{term:?} needs a whole number with K, M or G if any, as in {name}=64K"
                )
            })?;
            ensure!(
                value >= lowest,
                Invalid,
                "the limit {name} must be {lowest} or more, not {value}"
            );
            self.limits.push((limit, value));
        }
        Ok(())
    }

    pub fn apply(&self, mut profile: Profile) -> Profile {
        let target = &mut profile.target;
        let kept = target
            .aspects
            .iter()
            .filter(|aspect| !self.disabled.contains(aspect));
        let kept: Aspects = kept.collect();
        let is_usable = |&aspect: &Aspect| aspect != Aspect::Atomic64 || kept.has(Aspect::Int64);
        target.aspects = kept.iter().filter(is_usable).collect();
        target.withhold_scan_tiles = self.withhold_scan_tiles;
        for &(limit, value) in &self.limits {
            let lower = |field: &mut u32| *field = u64::from(*field).min(value) as u32;
            let lower_bytes = |field: &mut u64| *field = (*field).min(value / 256 * 256);
            match limit {
                Limit::Binding => lower_bytes(&mut target.max_binding_bytes),
                Limit::Allocation => lower_bytes(&mut profile.max_allocation),
                Limit::Bindings => lower(&mut target.max_bindings),
                Limit::Workgroups => lower(&mut target.max_workgroups),
                Limit::Invocations => lower(&mut target.max_invocations),
                Limit::LocalMemory => lower(&mut target.max_workgroup_bytes),
                Limit::Immediates => lower(&mut profile.max_immediates),
            }
        }
        target.max_binding_bytes = target.max_binding_bytes.min(profile.max_allocation);
        target.max_workgroup_size = target
            .max_workgroup_size
            .map(|n| n.min(target.max_invocations));
        if !(kept.has(Aspect::Fp16) && kept.has(Aspect::Subgroups)) {
            target.matrix_side = 0;
        }
        // What was chosen for the whole device may no longer fit.
        let choices = self.choices.as_deref().unwrap_or(target.choices()).to_vec();
        target.choose(&choices);
        target.deterministic |= self.deterministic;
        profile.wants_sentinel |= self.wants_sentinel;
        profile.check = self.check.unwrap_or(profile.check);
        profile
    }
}

/// Reads `4096`, `64K`, `512 MiB` and the like; the units are powers of 1024.
pub(crate) fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let (digits, unit) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit())
            .unwrap_or(text.len()),
    );
    let shift = match unit.trim_start() {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 10,
        "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        _ => return None,
    };
    digits.parse::<u64>().ok()?.checked_mul(1 << shift)
}

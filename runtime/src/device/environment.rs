//! The settings that apply to every device.

use crate::backend::guard::{MIN_MEMORY_LIMIT, Policy};
use crate::backend::{Restrictions, parse_size};
use crate::error::{Result, ensure, error};
use crate::settings::{parse, parse_switch};

/// The variables that [`restrictions`] and [`policy`] read.
pub(super) const VARIABLES: [&str; 7] = [
    DISABLE_ASPECTS,
    LIMITS,
    CHECK,
    DETERMINISTIC,
    RECOVER,
    JOURNAL_SIZE,
    MEMORY_LIMIT,
];
const DISABLE_ASPECTS: &str = "WYCL_DISABLE_ASPECTS";
const LIMITS: &str = "WYCL_LIMITS";
const CHECK: &str = "WYCL_CHECK";
const DETERMINISTIC: &str = "WYCL_DETERMINISTIC";
const RECOVER: &str = "WYCL_RECOVER";
const JOURNAL_SIZE: &str = "WYCL_JOURNAL_SIZE";
const MEMORY_LIMIT: &str = "WYCL_MEMORY_LIMIT";

/// What the environment takes away from every device.
pub(super) fn restrictions() -> Result<Restrictions> {
    let mut restrictions = Restrictions::default();
    parse(DISABLE_ASPECTS, |text| restrictions.disable(text))?;
    parse(LIMITS, |text| restrictions.lower(text))?;
    restrictions.check = parse(CHECK, parse_switch)?;
    restrictions.deterministic = parse(DETERMINISTIC, parse_switch)?.unwrap_or(false);
    Ok(restrictions)
}

/// What the environment says about the loss and the memory of every device.
pub(super) fn policy() -> Result<Policy> {
    let size = |text: &str| {
        parse_size(text)
            .ok_or_else(|| error!(Invalid, "write a whole number with K, M or G, as in 512M"))
    };
    let limit = |text: &str| {
        let bytes = size(text)?;
        ensure!(
            bytes >= MIN_MEMORY_LIMIT,
            Invalid,
            "{bytes} bytes is too little; write it as in 512M"
        );
        Ok(bytes)
    };
    Ok(Policy::new(
        parse(RECOVER, parse_switch)?.unwrap_or(false),
        parse(JOURNAL_SIZE, size)?.unwrap_or(Policy::JOURNAL_BYTES),
        parse(MEMORY_LIMIT, limit)?.unwrap_or(u64::MAX),
    ))
}

//! The table of rule against device.

use std::collections::BTreeMap;

use wycl::Device;

use super::output::say;
use super::{Case, Outcome, Stop};

/// Each family of rules, and how many it has.
const FAMILIES: [(&str, u32); 14] = [
    ("dev", 7),
    ("ctx", 5),
    ("buf", 9),
    ("acc", 6),
    ("dep", 7),
    ("host", 15),
    ("que", 6),
    ("evt", 6),
    ("ker", 11),
    ("mem", 7),
    ("graph", 19),
    ("l0", 6),
    ("err", 6),
    ("app", 7),
];

/// The rules that pytest covers.
const WITHOUT_CASES: [&str; 1] = ["HOST-15"];

/// Sorts the rules as the contract does, and other groups of cases behind them.
type Row = (usize, String);

fn row_of(case: &Case) -> Row {
    let mut words = case.name.split('_');
    let group = words.next().unwrap_or_default();
    match FAMILIES.iter().position(|(family, _)| *family == group) {
        Some(family) => (
            family,
            format!(
                "{}-{}",
                group.to_uppercase(),
                words.next().unwrap_or_default()
            ),
        ),
        None => (FAMILIES.len(), group.into()),
    }
}

/// The rules that none of `cases` tests.
pub fn untested(cases: &[&Case]) -> Vec<String> {
    let rules = FAMILIES.iter().flat_map(|(family, count)| {
        (1..=*count).map(|n| format!("{}-{n:02}", family.to_uppercase()))
    });
    // Only Unix can fork.
    let rules = rules.filter(|rule| cfg!(unix) || rule != "CTX-05");
    let is_tested = |rule: &String| cases.iter().any(|case| row_of(case).1 == *rule);
    rules
        .filter(|rule| !WITHOUT_CASES.contains(&rule.as_str()) && !is_tested(rule))
        .collect()
}

fn cell(outcomes: &[&Outcome]) -> String {
    let mut skips: Vec<_> = (outcomes.iter())
        .filter_map(|outcome| {
            if let Err(Stop::Skip(reason)) = outcome {
                Some(reason.as_str())
            } else {
                None
            }
        })
        .collect();
    let skipped = skips.len();
    skips.sort_unstable();
    skips.dedup();
    if outcomes
        .iter()
        .any(|outcome| matches!(outcome, Err(Stop::Fail(_))))
    {
        "FAIL".into()
    } else if skipped == 0 {
        "pass".into()
    } else if skipped == outcomes.len() {
        format!("skipped: {}", skips.join(", "))
    } else {
        format!(
            "pass ({skipped} of {} skipped: {})",
            outcomes.len(),
            skips.join(", ")
        )
    }
}

/// `results` holds each case with the position of its device. The table is Markdown.
pub fn print(devices: &[Device], results: &[(&Case, usize, Outcome)], is_whole: bool) {
    let mut rows = BTreeMap::<Row, Vec<Vec<&Outcome>>>::new();
    for (case, device, outcome) in results {
        rows.entry(row_of(case))
            .or_insert_with(|| vec![Vec::new(); devices.len()])[*device]
            .push(outcome);
    }
    let mut lines = vec![
        ["rule"]
            .into_iter()
            .chain(devices.iter().map(Device::filter_string))
            .map(String::from)
            .collect(),
    ];
    lines.push(vec!["---".to_owned(); devices.len() + 1]);
    for ((_, rule), cells) in rows {
        lines.push(
            [rule]
                .into_iter()
                .chain(cells.iter().map(|outcomes| cell(outcomes)))
                .collect::<Vec<_>>(),
        );
    }
    for rule in WITHOUT_CASES.iter().filter(|_| is_whole) {
        let cells = devices
            .iter()
            .map(|_| "skipped: tested from Python".to_owned());
        lines.push(std::iter::once(rule.to_string()).chain(cells).collect());
    }
    for line in &lines {
        let padded: Vec<_> = (line.iter().zip(&lines[0]))
            .map(|(text, title)| format!("{text:0$}", title.len().max(8)))
            .collect();
        say!("| {} |", padded.join(" | "));
    }
}

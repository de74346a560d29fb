//! A graph as Graphviz text.

use std::path::Path;

use rustc_hash::FxHashMap;

use super::Graph;
use super::link::Blueprint;
use crate::error::{Result, error};
use crate::queue::draft::Action;

/// Graphviz refuses a quoted string of more than 16 KiB, so long ones are written as a sum.
const CHARACTERS_PER_STRING: usize = 2000;

fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for (position, character) in text.chars().enumerate() {
        if position > 0 && position % CHARACTERS_PER_STRING == 0 {
            quoted += "\" + \"";
        }
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            '\n' => quoted += "\\n",
            '&' => quoted += "&amp;",
            _ if character.is_control() => quoted.push(char::REPLACEMENT_CHARACTER),
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}

/// `buffers` numbers the buffers as they appear, so that equal graphs give equal text.
fn details(node: &Blueprint, buffers: &mut FxHashMap<u64, usize>) -> Vec<String> {
    let mut lines = Vec::new();
    if let Action::Launch { grid, args, .. } = &node.draft.action {
        lines.push(format!("{grid:?}"));
        lines.extend(
            args.iter()
                .enumerate()
                .map(|(position, arg)| format!("argument {position}: {arg:?}")),
        );
    }
    for (resource, footprint, role) in node.work.uses() {
        let next = buffers.len();
        let buffer = buffers.entry(resource.id).or_insert(next);
        let verb = if role.writes() { "writes" } else { "reads" };
        lines.push(format!("{verb} buffer {buffer}, {footprint}"));
    }
    lines
}

impl Graph {
    /// Every node and edge in Graphviz's DOT language. `verbose` adds arguments and footprints.
    pub fn to_dot(&self, verbose: bool) -> Result<String> {
        let nodes = self.state()?.nodes.all().to_vec();
        let mut buffers = FxHashMap::default();
        let mut text = String::from("digraph wycl {\n  node [shape=box];\n");
        for (index, node) in nodes.iter().enumerate() {
            let mut lines = vec![format!("{index}: {}", node.draft.kind)];
            lines.extend(node.draft.label().map(String::from));
            if verbose {
                lines.append(&mut details(node, &mut buffers));
            }
            text += &format!("  n{index} [label={}];\n", quote(&lines.join("\n")));
            for earlier in self.sorted(&node.after) {
                text += &format!("  n{} -> n{index};\n", earlier.index);
            }
        }
        Ok(text + "}\n")
    }

    /// Writes [`Graph::to_dot`] to the file at `path`.
    pub fn write_dot(&self, path: impl AsRef<Path>, verbose: bool) -> Result<()> {
        let path = path.as_ref();
        std::fs::write(path, self.to_dot(verbose)?)
            .map_err(|cause| error!(Runtime, "cannot write {}: {cause}", path.display()))
    }
}

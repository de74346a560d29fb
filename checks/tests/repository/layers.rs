//! The imports of the runtime, against the table of layers in `docs/architecture.md`.

use std::collections::HashMap;

use super::*;

/// It owns a part of each layer, which finds that part through it.
const OWNER: &str = "process";

/// Each module with its row in the table, counted from the top.
fn depths() -> HashMap<String, usize> {
    let page = read("docs/architecture.md");
    let (_, section) = page.split_once("## Layers of the runtime").unwrap();
    let rows = (section.lines().take_while(|line| !line.starts_with('#')))
        .filter_map(|line| line.strip_prefix("| `")?.split('|').next());
    let modules = |(depth, row)| words(row).map(move |name| (name.to_owned(), depth));
    rows.enumerate().flat_map(modules).collect()
}

/// Each name that the crate's root exports, with the module or crate that it comes from.
fn exports() -> HashMap<String, String> {
    let text = read("runtime/src/lib.rs");
    let mut exports = HashMap::new();
    for statement in text.split("\npub use ").skip(1) {
        let mut names = words(statement.split(';').next().unwrap());
        let origin = names.next().unwrap();
        exports.extend(names.map(|name| (name.to_owned(), origin.to_owned())));
    }
    exports
}

/// The names that follow `crate::` outside comments, alone or in braces.
fn named_from_the_root(source: &str) -> Vec<String> {
    let code = String::from_iter(
        source
            .lines()
            .flat_map(|line| [line.split("//").next().unwrap(), " "]),
    );
    let mut names = Vec::new();
    for path in code.split("crate::").skip(1) {
        let (mut depth, mut starts) = (0, vec![0]);
        for (at, character) in path.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            match (depth, character) {
                (..=0, _) => break,
                (1, ',') => starts.push(at),
                _ => {}
            }
        }
        let items = starts
            .iter()
            .map(|&at| path[at..].trim_start_matches(['{', ',', ' ']));
        let items = items.filter(|item| !item.starts_with('}'));
        names.extend(
            items
                .filter_map(|item| words(item).next())
                .map(String::from),
        );
    }
    names
}

#[test]
fn every_form_of_path_is_seen() {
    let source = "use crate::a::B; // crate::no
        use crate::{c::{D, E}, F,
            g,
        };
        fn f() { crate::h::i(j, k) }";
    assert_eq!(named_from_the_root(source), ["a", "c", "F", "g", "h"]);
}

#[test]
fn imports_point_down() {
    let (depths, exports) = (depths(), exports());
    let mut faults = Vec::new();
    for file in files("runtime/src", &["rs"]) {
        let module = file.iter().nth(2).unwrap().to_str().unwrap();
        let module = module.trim_end_matches(".rs");
        if ["lib", "bin", OWNER].contains(&module) {
            continue;
        }
        let Some(own) = depths.get(module) else {
            faults.push(format!("`{module}` is in no layer of docs/architecture.md"));
            continue;
        };
        for name in named_from_the_root(&read(&file)) {
            let used = exports.get(&name).unwrap_or(&name);
            if depths.get(used).is_some_and(|depth| depth < own) {
                faults.push(format!("{} reaches up to `{used}`", file.display()));
            }
        }
    }
    assert_none(faults);
}

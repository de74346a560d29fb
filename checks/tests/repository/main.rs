//! What must hold of the repository as a whole. None of it needs a device.

mod api;
mod layers;
mod manual;

use std::fs;
use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn read(path: impl AsRef<Path>) -> String {
    let path = root().join(path);
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// The files below `folder` with one of `extensions`, from the root, without what tools leave there.
fn files(folder: impl AsRef<Path>, extensions: &[&str]) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(root().join(&folder)).unwrap() {
        let entry = entry.unwrap();
        let path = folder.as_ref().join(entry.file_name());
        let is_made = entry.file_name().to_string_lossy().starts_with('.')
            || path.ends_with("target")
            || ["CACHEDIR.TAG", "pyvenv.cfg"].map(|mark| entry.path().join(mark).exists())
                != [false; 2];
        if entry.file_type().unwrap().is_dir() && !is_made {
            found.extend(files(path, extensions));
        } else if (path.extension()).is_some_and(|it| extensions.iter().any(|&known| it == known)) {
            found.push(path);
        }
    }
    found.sort();
    found
}

/// The identifiers and numbers of `text`.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}

#[track_caller]
fn assert_none(faults: impl IntoIterator<Item = String>) {
    let faults = Vec::from_iter(faults);
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

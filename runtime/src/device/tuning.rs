//! The winners of `wycl tune`, in a file for each device, driver and version of wycl.

use std::collections::BTreeMap;
use std::hash::Hasher;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use wycl_shaders::{Choice, Knob, Target};

use crate::backend::Description;
use crate::{log, settings};

const MAX_FILE_BYTES: u64 = 64 << 10;

#[derive(Serialize, Deserialize)]
struct Record {
    /// For people: the name of the file is the key.
    #[serde(skip_deserializing)]
    device: String,
    choices: BTreeMap<String, String>,
}

fn cache_folder() -> Option<PathBuf> {
    let folder = |name| settings::variable(name).map(PathBuf::from);
    let of_user = || {
        if cfg!(windows) {
            folder("LOCALAPPDATA")
        } else if cfg!(target_os = "macos") {
            Some(std::env::home_dir()?.join("Library/Caches"))
        } else {
            let given = folder("XDG_CACHE_HOME").filter(|path| path.is_absolute());
            given.or_else(|| Some(std::env::home_dir()?.join(".cache")))
        }
    };
    folder(settings::CACHE_DIR).or_else(|| Some(of_user()?.join("wycl")))
}

fn identity(device: &Description) -> String {
    let (backend, version) = (device.backend, env!("CARGO_PKG_VERSION"));
    format!(
        "{}; {backend}; {}; wycl {version}",
        device.name, device.driver
    )
}

/// Where the winners for `device` belong, if the user has a folder for caches.
pub(crate) fn path(device: &Description) -> Option<PathBuf> {
    let mut hasher = rustc_hash::FxHasher::default();
    hasher.write(identity(device).as_bytes());
    Some(cache_folder()?.join(format!("tuning-{:016x}.json", hasher.finish())))
}

/// The choices in the file at `path`, which need not exist, or what is wrong with it.
pub(crate) fn read(path: &Path, target: &Target) -> Result<Vec<Choice>, String> {
    let Ok(metadata) = path.metadata() else {
        return Ok(Vec::new());
    };
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err(format!("it is no file of up to {MAX_FILE_BYTES} bytes"));
    }
    let text = std::fs::read_to_string(path).map_err(|cause| cause.to_string())?;
    let text = text.trim_start_matches('\u{feff}').to_lowercase();
    let record: Record = serde_json::from_str(&text).map_err(|cause| cause.to_string())?;
    let choice = |(name, variant): (String, String)| {
        let knob = Knob::named(&name).ok_or_else(|| format!("{name:?} cannot be tuned"))?;
        match knob.variants(target).iter().any(|it| it == variant.trim()) {
            true => Ok((knob, variant.trim().to_owned())),
            false => Err(format!(
                "{variant:?} is no variant of {name} on this device"
            )),
        }
    };
    record.choices.into_iter().map(choice).collect()
}

/// Gives `target` the winners that are stored for `device`.
pub(super) fn load(device: &Description, target: &mut Target) {
    let Some(path) = path(device) else { return };
    match read(&path, target) {
        Ok(choices) => target.choose(&choices),
        Err(problem) => log::warn(format_args!(
            "{} is ignored: {problem}; `wycl tune` writes it anew",
            path.display()
        )),
    }
}

/// Replaces the file at `path` in one step, so that other processes find it old or new, but whole.
#[cfg(feature = "cli")]
pub(crate) fn write(path: &Path, device: &Description, choices: &[Choice]) -> std::io::Result<()> {
    use std::hash::{BuildHasher, RandomState};

    let named = |(knob, variant): &Choice| (knob.name().to_owned(), variant.clone());
    let record = Record {
        device: identity(device),
        choices: choices.iter().map(named).collect(),
    };
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    // Processes in different containers may share both the folder and their id.
    let draft = path.with_extension(format!("{:x}.tmp", RandomState::new().hash_one(())));
    std::fs::write(&draft, serde_json::to_string_pretty(&record)? + "\n")
        .and_then(|()| std::fs::rename(&draft, path))
        .inspect_err(|_| drop(std::fs::remove_file(&draft)))
}

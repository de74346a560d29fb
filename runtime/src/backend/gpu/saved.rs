//! Saving each kernel as a driver gets it, so that tests can translate it for the other APIs.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

use crate::backend::driver::Code;
use crate::error::{Result, error};
use crate::settings;
use crate::sync::unique_id;

const VARIABLE: &str = "WYCL_SAVE_KERNELS";

pub(super) fn save_if_asked(code: &Code) -> Result<()> {
    settings::variable(VARIABLE).map_or(Ok(()), |folder| {
        save(code, folder.as_ref())
            .map_err(|cause| error!(Runtime, "{VARIABLE}={folder}: cannot write there: {cause}"))
    })
}

/// The file is named after its contents, and appears whole even if the process ends meanwhile.
fn save(code: &Code, folder: &Path) -> io::Result<()> {
    let bytes =
        postcard::to_stdvec(&(&code.name, code.trusted, &code.module)).map_err(io::Error::other)?;
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    let path = folder.join(format!("{:016x}.naga", hasher.finish()));
    if path.exists() {
        return Ok(());
    }
    let draft = folder.join(format!("{}-{}.draft", std::process::id(), unique_id()));
    fs::create_dir_all(folder)?;
    fs::write(&draft, bytes)?;
    fs::rename(draft, path)
}

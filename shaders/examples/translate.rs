//! Translates to MSL and HLSL the kernels that wycl has saved under `WYCL_SAVE_KERNELS`.
//!
//! Usage: `translate KERNELS [OUTPUT]`, both folders. Without the second, the texts are not kept.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use wycl_shaders::translation::{Api, Refusal};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// naga recurses over the deepest kernels that wycl admits.
const STACK: usize = 256 << 20;

fn translate_all(kernels: &Path, output: Option<&Path>) -> Result<()> {
    let mut outcomes = BTreeMap::<(Api, Option<&str>), usize>::new();
    let (mut built_in, mut faults) = (BTreeSet::new(), 0);
    for entry in fs::read_dir(kernels)? {
        let path = entry?.path();
        if path.extension().is_none_or(|extension| extension != "naga") {
            continue;
        }
        let (name, is_trusted, module): (String, bool, naga::Module) =
            postcard::from_bytes(&fs::read(&path)?)?;
        for api in Api::ALL {
            match api.translate(&module, is_trusted) {
                Ok(text) => {
                    *outcomes.entry((api, None)).or_default() += 1;
                    if let Some((folder, file)) = output.zip(path.file_name()) {
                        fs::write(folder.join(file).with_extension(api.extension()), text)?;
                    }
                }
                Err(Refusal::Lacks(what)) => *outcomes.entry((api, Some(what))).or_default() += 1,
                Err(Refusal::Fault(cause)) => {
                    faults += 1;
                    println!("{name} ({}) fails for {api:?}: {cause}", path.display());
                }
            }
        }
        built_in.extend(is_trusted.then_some(name));
    }
    println!("Built-in families: {built_in:?}");
    for ((api, lack), count) in &outcomes {
        match lack {
            None => println!("{api:?}: {count} kernels translate"),
            Some(what) => println!("{api:?}: {count} are for devices with {what}"),
        }
    }
    let is_translated = |&api: &Api| outcomes.contains_key(&(api, None));
    match (faults, Api::ALL.iter().all(is_translated)) {
        (0, true) => Ok(()),
        (0, false) => Err(format!("{} has no kernel to translate", kernels.display()).into()),
        _ => Err(format!("{faults} translations failed").into()),
    }
}

fn main() -> Result<()> {
    let mut folders = std::env::args_os().skip(1).map(PathBuf::from);
    let kernels = folders.next().ok_or("usage: translate KERNELS [OUTPUT]")?;
    let output = folders.next();
    output.iter().try_for_each(fs::create_dir_all)?;
    let work = move || translate_all(&kernels, output.as_deref());
    let thread = std::thread::Builder::new().stack_size(STACK).spawn(work)?;
    thread.join().map_err(|_| "naga panicked")?
}

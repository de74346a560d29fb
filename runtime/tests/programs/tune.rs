//! `wycl tune`, and the file that it leaves.

use super::*;

const QUICKLY: &str = "tune --json --elements 70001 --side 41";

/// Runs `wycl` with a cache of its own, on the first device that has a driver.
struct Sandbox {
    folder: PathBuf,
    filter: String,
}

impl Sandbox {
    fn new(name: &str) -> Option<Self> {
        let filter = filters().into_iter().find(|it| !it.starts_with("host"));
        assert!(filter.is_some() || std::env::var_os("CI").is_none());
        Some(Self {
            folder: empty_folder(name).join("not yet"),
            filter: filter?,
        })
    }

    fn wycl(&self, arguments: &str) -> Command {
        let mut command = wycl(arguments);
        command.env("WYCL_CACHE_DIR", &self.folder);
        command.env("WYCL_DEVICE_SELECTOR", &self.filter);
        command
    }

    /// The choices that a new process has in force, and its warnings.
    fn in_force(&self) -> (Value, String) {
        let ended = run(&mut self.wycl("devices --json")).passed();
        (ended.json()["devices"][0]["tuning"].clone(), ended.stderr)
    }

    fn only_file(&self) -> PathBuf {
        let files: Vec<_> = std::fs::read_dir(&self.folder).unwrap().collect();
        assert_eq!(files.len(), 1, "{files:?}");
        files[0].as_ref().unwrap().path()
    }
}

#[test]
fn winners_are_measured_stored_and_forgotten() {
    let Some(sandbox) = Sandbox::new("tune-winners") else {
        return;
    };
    let mut expected = serde_json::json!({});
    for only in ["Fill,scan", "copy"] {
        let arguments = format!("{QUICKLY} --only {only}");
        let report = run(&mut sandbox.wycl(&arguments)).passed().json();
        for result in report["results"].as_array().unwrap() {
            let variants = result["variants"].as_array().unwrap();
            let seconds = |variant: &Value| variant["seconds"].as_f64().unwrap();
            let winner = variants.iter().find(|it| it["name"] == result["winner"]);
            assert!(variants.iter().all(|it| seconds(it) > 0.0));
            assert!(
                seconds(winner.unwrap()) <= seconds(&variants[0]),
                "{result}"
            );
            expected[result["name"].as_str().unwrap()] = result["winner"].clone();
        }
        assert_eq!(report["file"], sandbox.only_file().to_str().unwrap());
        assert_eq!(sandbox.in_force().0, expected);
    }
    assert!(expected["fill"].is_string() && expected["copy"].is_string());
    for _ in 0..2 {
        run(&mut sandbox.wycl("tune --reset")).passed();
        assert_eq!(sandbox.in_force().0, serde_json::json!({}));
    }
}

#[test]
fn a_damaged_file_is_ignored_and_two_processes_rebuild_it() {
    let Some(sandbox) = Sandbox::new("tune-damaged") else {
        return;
    };
    let report = run(&mut sandbox.wycl("tune --json --reset"))
        .passed()
        .json();
    let file = Path::new(report["file"].as_str().unwrap());
    std::fs::create_dir(&sandbox.folder).unwrap();
    let resaved = "\u{feff}{\r\n\"Choices\": {\"FILL\": \" 256X4\"}\r\n}\r\n";
    std::fs::write(file, resaved).unwrap();
    assert_eq!(sandbox.in_force().0["fill"], "256x4");
    for (text, words) in [
        (&resaved.as_bytes()[..20], "EOF"),
        (b"\xff\0\0", "UTF-8"),
        (br#"{"choices": {"fill": "7x7"}}"#, "\"7x7\" is no variant"),
        (br#"{"choices": {"fil": "256x4"}}"#, "cannot be tuned"),
        (&[b' '; 70_000], "up to 65536 bytes"),
    ] {
        std::fs::write(file, text).unwrap();
        let (choices, warnings) = sandbox.in_force();
        assert_eq!(choices, serde_json::json!({}));
        assert_has(&warnings, &["is ignored", words, "wycl tune"]);
    }
    let tune = || run(&mut sandbox.wycl(&format!("{QUICKLY} --only fill"))).passed();
    std::thread::scope(|scope| drop([scope.spawn(tune), scope.spawn(tune)]));
    let (choices, warnings) = sandbox.in_force();
    assert!(choices["fill"].is_string() && !warnings.contains("wycl"));
    assert_eq!(sandbox.only_file(), file);
}

#[test]
fn what_cannot_be_tuned_or_stored_is_refused_at_once() {
    run(&mut wycl("tune --device host")).failed(1, &["no variants"]);
    run(&mut wycl("tune --only sort")).failed(2, &["matmul_f16"]);
    if let Some(sandbox) = Sandbox::new("tune-refused") {
        std::fs::write(&sandbox.folder, "a file").unwrap();
        run(&mut sandbox.wycl("tune")).failed(1, &["cannot write", "WYCL_CACHE_DIR"]);
    }
}

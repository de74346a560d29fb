//! `wycl devices`, `doctor` and `bench`.

use super::*;

const KERNELS: [&str; 4] = ["fill", "copy", "scan", "matmul"];

fn on_host(arguments: &str) -> Command {
    let mut command = wycl(arguments);
    command.env("WYCL_DEVICE_SELECTOR", "host");
    command
}

#[test]
fn help_names_the_commands_and_misuse_is_status_2() {
    let help = run(&mut wycl("--help")).passed();
    assert_has(&help.stdout, &["devices", "doctor", "bench", "--json"]);
    run(&mut wycl("")).failed(2, &["Usage"]);
    run(&mut wycl("docter")).failed(2, &["doctor"]);
    run(&mut wycl("bench --elements 0")).failed(2, &["--elements"]);
    run(&mut wycl("bench --side 99999999999")).failed(2, &["--side"]);
}

#[test]
fn devices_lists_the_same_in_text_and_json() {
    let (devices, text) = (devices(), run(&mut wycl("devices")).passed().stdout);
    assert_eq!(text.lines().count(), devices.len());
    for (line, device) in text.lines().zip(&devices) {
        let words = ["filter", "name", "driver"].map(|key| device[key].as_str().unwrap());
        assert_has(line, &words);
    }
    assert!(devices.iter().any(|it| it["filter"] == "host:cpu:0"));
}

#[test]
fn devices_shows_the_aspects_and_limits_in_force() {
    let weakened = |arguments| {
        let settings = [
            ("WYCL_LIMITS", "binding=3M"),
            ("WYCL_DISABLE_ASPECTS", "fp64"),
        ];
        run(on_host(arguments).envs(settings)).passed()
    };
    let text = weakened("devices -v").stdout;
    assert_has(&text, &["fp16", "3 MiB", "local memory"]);
    assert!(!text.contains("fp64"), "{text}");
    let device = &weakened("devices --json").json()["devices"][0];
    assert_eq!(device["limits"]["max_binding_bytes"], 3 << 20);
}

#[test]
fn a_bad_setting_or_no_device_is_status_1() {
    let misspelt = [("WYCL_DEVICE_SELECTOR", "vulcan:0")];
    let ended = run(wycl("devices --json").envs(misspelt)).failed(1, &["vulcan"]);
    assert_eq!(ended.json()["error"]["code"], "Invalid");
    let hidden = [("WYCL_DEVICE_SELECTOR", "host:7")];
    run(wycl("devices").envs(hidden)).failed(1, &["WYCL_DEVICE_SELECTOR=host:7"]);
    for settings in [misspelt, hidden] {
        let ended = run(wycl("doctor").envs(settings)).failed(1, &[]);
        assert_has(&ended.stdout, &["nothing was tested", settings[0].1]);
    }
}

#[test]
fn doctor_tests_every_device() {
    let report = run(&mut wycl("doctor --json")).passed().json();
    assert_eq!(report["passed"], true);
    let examined = report["devices"].as_array().unwrap();
    let names: Vec<_> = examined.iter().map(|device| &device["filter"]).collect();
    assert_eq!(names, filters().iter().collect::<Vec<_>>());
    for device in examined {
        for kernel in KERNELS {
            assert_eq!(device["tests"][kernel]["passed"], true, "{device:#}");
        }
        if (device["driver"].as_str().unwrap()).contains("Mesa 22.")
            && device["type"] == "software driver"
        {
            assert_eq!(device["loop_cap"], 65535, "{device:#}");
        }
    }
}

#[test]
fn doctor_shows_versions_and_only_the_settings_that_matter() {
    let report = run(on_host("doctor --json").env("API_TOKEN", "private")).passed();
    assert!(!report.stdout.contains("private"));
    let report = report.json();
    assert_eq!(report["settings"]["WYCL_DEVICE_SELECTOR"], "host");
    assert_eq!(report["backends"]["vulkan"]["status"], "filtered out");
    assert_eq!(report["backends"]["host"]["status"], "found");
    let wgpu = report["versions"]["wgpu"].as_str().unwrap();
    let manifest = include_str!("../../../Cargo.toml");
    assert_has(manifest, &[&format!("wgpu = {{ version = \"{wgpu}.")]);
}

#[cfg(target_os = "linux")]
#[test]
fn doctor_fails_if_a_device_does() {
    // Checking mode compiles each kernel, and this leaves no room for the compiler's stack.
    let mut doctor = clean("sh");
    doctor.args(["-c", "ulimit -v 240000; exec \"$0\" doctor", WYCL]);
    let ended = run(doctor.envs([("WYCL_DEVICE_SELECTOR", "host"), ("WYCL_CHECK", "1")]));
    let words = ["FAILED: cannot start a thread", "0 of 1 device(s) passed"];
    assert_has(&ended.failed(1, &[]).stdout, &words);
}

#[cfg(target_os = "linux")]
#[test]
fn doctor_tells_no_loader_from_no_driver() {
    let statuses = |command: &mut Command| {
        let report = run(command).passed().json();
        assert_eq!(report["devices"].as_array().unwrap().len(), 1);
        ["vulkan", "gl", "metal"].map(|backend| report["backends"][backend]["status"].clone())
    };
    let loaders = ["libvulkan.so.1", "libEGL.so.1"];
    // SAFETY: these are the system's loaders, which run no driver until they are called.
    let is_installed = |name| unsafe { libloading::Library::new(name) }.is_ok();
    let [vulkan, gl] = loaders.map(|name| match is_installed(name) {
        true => "no driver",
        false => "no loader",
    });
    let found = statuses(wycl("doctor --json").envs(NO_DRIVERS));
    assert_eq!(found, [vulkan, gl, "unavailable"]);

    let folder = empty_folder("broken-loaders");
    for name in loaders.into_iter().chain(["libEGL.so"]) {
        std::fs::write(folder.join(name), "").unwrap();
    }
    let found = statuses(wycl("doctor --json").env("LD_LIBRARY_PATH", folder));
    assert_eq!(found, ["no loader", "no loader", "unavailable"]);
}

#[test]
fn bench_measures_the_device_that_a_listed_filter_names() {
    for device in devices() {
        let filter = device["filter"].as_str().unwrap();
        let arguments = format!("bench --json --elements 5000 --side 20 --device {filter}");
        let report = run(&mut wycl(&arguments)).passed().json();
        assert_eq!(report["device"], device);
        for (index, work) in [20e3, 40e3, 40e3, 16e3].into_iter().enumerate() {
            let result = &report["results"][index];
            assert_eq!(result["name"], KERNELS[index]);
            let [rate, seconds] = ["rate", "seconds"].map(|key| result[key].as_f64().unwrap());
            assert!((rate * 1e9 * seconds / work - 1.0).abs() < 1e-9, "{result}");
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn asking_for_a_gpu_where_there_is_none_lists_what_exists() {
    run(wycl("bench --device gpu").envs(NO_DRIVERS)).failed(1, &["\"gpu\"", "host:cpu:0"]);
}

#[test]
fn a_closed_pipe_is_no_failure() {
    for arguments in ["devices -v", "doctor", "doctor --json", "--help"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(run(on_host(arguments).stdout(writer)).passed().stderr, "");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_a_failure() {
    let full = std::fs::File::options().write(true).open("/dev/full");
    run(on_host("devices").stdout(full.unwrap())).failed(1, &["cannot write"]);
}

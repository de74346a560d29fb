//! The whole suite under `cargo test`.

fn main() -> std::process::ExitCode {
    wycl_conformance::main()
}

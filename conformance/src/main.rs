//! Prints the table of rule against device.

fn main() -> std::process::ExitCode {
    wycl_conformance::main()
}

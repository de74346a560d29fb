//! The command `wycl`.

fn main() -> std::process::ExitCode {
    wycl::cli::main(std::env::args_os()).into()
}

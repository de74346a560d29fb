//! The command `wycl`.

fn main() -> std::process::ExitCode {
    wycl::internal::run_command(std::env::args_os()).into()
}

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

fn main() -> ExitCode {
    let mut arguments = std::env::args_os();
    let called_as = PathBuf::from(arguments.next().unwrap_or_default());
    let arguments: Vec<OsString> = arguments.collect();
    ExitCode::from(if called_as.ends_with("tfguard") {
        tfguard::cli::run(arguments)
    } else {
        tfguard::shim::run(&called_as, &arguments)
    })
}

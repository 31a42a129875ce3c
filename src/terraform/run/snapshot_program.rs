//! Runs a rule's `snapshot` program for one object, and handles signals as for a Terraform process.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result, ensure};

use crate::core::{Change, Program};
use crate::platform::PrivateFile;
use crate::terraform::run::process;
use crate::terraform::workdir::Workdir;

/// Finds the program beside the policy file or, failing that, on PATH.
pub fn locate(snapshot: &Program) -> Result<PathBuf> {
    let own = beside_the_policy(snapshot)?.join(&snapshot.program);
    let is_on_path = !snapshot.program.contains('/') && !own.is_file();
    let found = which::which(if is_on_path { Path::new(&snapshot.program) } else { &own });
    found.ok().with_context(|| {
        format!(
            "{} is not an executable beside {}, nor on PATH",
            snapshot.program, snapshot.file
        )
    })
}

pub fn run(root: &Workdir, snapshot: &Program, object: &Change, directory: &Path) -> Result<()> {
    let attributes = PrivateFile::holding(format!("{}\n", object.before).as_bytes())?;
    let mut command = Command::new(locate(snapshot)?);
    command
        .args(&snapshot.arguments)
        .current_dir(beside_the_policy(snapshot)?)
        .env("TFGUARD_SNAPSHOT_DIR", directory)
        .env("TFGUARD_SNAPSHOT_ADDRESS", &object.name)
        .env("TFGUARD_SNAPSHOT_ROOT", &root.directory)
        .env("TFGUARD_SNAPSHOT_WORKSPACE", &root.workspace)
        .stdin(attributes.rewound()?)
        // The program's output goes to stderr, because a caller may be parsing our stdout as Terraform's JSON.
        .stdout(io::stderr());
    let code = process::run(&mut command)?.code;
    ensure!(code == 0, "{} exited with {code}", snapshot.program);
    Ok(())
}

fn beside_the_policy(snapshot: &Program) -> Result<PathBuf> {
    Ok(fs_err::canonicalize(&snapshot.file)?.with_file_name(""))
}

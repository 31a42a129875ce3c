//! Runs a command of the user's own that changes nothing, exactly as typed, and through the relay if that is faster.

use std::path::Path;

use anyhow::Result;

use crate::platform::{Store, entries, limit};
use crate::terraform::binary::Binary;
use crate::terraform::command_line::{FlagName, NotGuarded, ReadCommand, ReadSubject};
use crate::terraform::plan::Archive;
use crate::terraform::relay::{self, RelayedStep};
use crate::terraform::run::{command, hand_over};
use crate::terraform::workdir::Workdir;

pub fn read(store: &Store, binary: Binary, cwd: &Path, command: &ReadCommand, words: NotGuarded) -> Result<u8> {
    let Ok(root) = Workdir::read(binary.clone(), cwd, command.chdir.clone(), command.flags.clone()) else {
        return hand_over::forward(&binary, cwd, words);
    };
    let plan = match &command.subject {
        ReadSubject::File(file) => saved_plan(&root.directory.join(file)),
        _ => None,
    };
    let step = match &command.subject {
        ReadSubject::Configuration if !has_tests(&root.directory) => Some(RelayedStep::Validate),
        ReadSubject::Configuration => None,
        ReadSubject::State => Some(RelayedStep::Plan),
        ReadSubject::File(_) => plan.as_deref().map(RelayedStep::Show),
    };
    run(store, &root, step, words)
}

pub fn plan(store: &Store, root: &Workdir, words: NotGuarded) -> Result<u8> {
    // The relay may have to pull the state with the same variables, and a pipe can be read only once.
    let mut var_files = root
        .flags
        .named(FlagName::VarFile)
        .filter_map(|flag| flag.value.as_ref());
    let step = var_files
        .all(|file| root.directory.join(file).is_file())
        .then_some(RelayedStep::Plan);
    run(store, root, step, words)
}

fn run(store: &Store, root: &Workdir, step: Option<RelayedStep>, words: NotGuarded) -> Result<u8> {
    let mut command = command::as_typed(root, &words);
    match step.and_then(|step| relay::attach(store, root, &mut command, step)) {
        Some(relay) => Ok(relay.run_in_sight(command)?.code),
        None => hand_over::forward_in(root, words),
    }
}

fn saved_plan(path: &Path) -> Option<Vec<u8>> {
    let bytes = path.is_file().then(|| limit::DOCUMENT.read_file("it", path))?.ok()?;
    Archive::open(&bytes).is_some().then_some(bytes)
}

/// True if the root has test files. `validate` also checks the modules that tests run, with types and providers of
/// their own.
fn has_tests(directory: &Path) -> bool {
    let mut files = entries(directory).chain(entries(&directory.join("tests")));
    files.any(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.contains(".tftest.") || name.contains(".tofutest.")
    })
}

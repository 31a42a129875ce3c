//! Runs the user's own `plan` so that there is a saved plan to judge afterwards, whether or not the user passed `-out`.

use anyhow::Result;

use crate::platform::{PrivateFile, Store};
use crate::terraform::command_line::{Flag, FlagName, PlanCommand};
use crate::terraform::relay;
use crate::terraform::run::command;
use crate::terraform::run::planning::HAS_CHANGES;
use crate::terraform::workdir::Workdir;

pub struct OwnPlan {
    /// The exit code that Terraform would have given without our flags.
    pub code: u8,
    /// The saved plan's bytes; `None` if the plan failed, or was written where it cannot be read back.
    pub saved: Option<Vec<u8>>,
    /// True if Terraform's closing note ("You didn't use the -out option") was suppressed, so the caller must print it.
    pub owes_the_closing_note: bool,
}

/// True if the plan can be saved without changing what the user sees. A remote backend may refuse `-out`, and the
/// wrapper of setup-terraform copies the output and the exit code before we can undo what our extra flags did to them.
pub fn is_possible(root: &Workdir, plan: &PlanCommand) -> Result<bool> {
    let is_wrapped = root.binary.unwrapped().path != root.binary.path;
    Ok(plan.out().is_some()
        || !root.may_run_remotely()
            && (!has_a_closing_note(root) || !is_wrapped && !command::release(root)?.has_early_command_line()))
}

pub fn run(store: &Store, root: &Workdir, plan: &PlanCommand) -> Result<OwnPlan> {
    let private = PrivateFile::empty()?;
    let keeps_back_the_note = plan.out().is_none() && has_a_closing_note(root);
    let path = root.path_of(&private)?;
    let added = [
        plan.out().is_none().then(|| Flag::new(FlagName::Out, path)),
        keeps_back_the_note.then(|| Flag::new(FlagName::DetailedExitcode, "true")),
    ];
    let words = root.flags.then(added.into_iter().flatten()).all_words();
    let mut command = command::step(root, &root.binary, ["plan".into()].into_iter().chain(words));
    private.lend_to(&mut command)?;
    if keeps_back_the_note {
        // Otherwise Terraform's closing note would name our private file.
        command.env("TF_IN_AUTOMATION", "1");
    }
    let code = relay::in_sight(store, root, command)?.code;
    let saved = match plan.out().map(|file| root.directory.join(file)) {
        Some(file) if file.is_file() => fs_err::read(file)?,
        _ => private.read()?,
    };
    // Go also exits with 2 when it crashes, and then no plan is written.
    let has_changes = code == HAS_CHANGES && !saved.is_empty();
    Ok(OwnPlan {
        code: if has_changes && !plan.has_detailed_exit_code() {
            0
        } else {
            code
        },
        saved: ((code == 0 || has_changes) && !saved.is_empty()).then_some(saved),
        owes_the_closing_note: keeps_back_the_note && has_changes,
    })
}

fn has_a_closing_note(root: &Workdir) -> bool {
    root.context().set_variable("TF_IN_AUTOMATION").is_none() && !root.options.prints_json
}

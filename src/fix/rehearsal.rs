//! Plans against a scratch copy of the state.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, ensure};

use crate::core::Rules;
use crate::explain::Assessment;
use crate::fix::assessed::AssessedRoot;
use crate::model::{Address, Setting, hcl_string, scalar_text, to_hcl};
use crate::platform::Clock;
use crate::repair::InputChange;
use crate::terraform::{Flag, FlagName, Host, SideRun, State, StateDocument, Workdir};

const CANARY: &str = "tfguard_canary";

/// Terraform merges override files in the order of their names, so this name makes ours come last and win.
const OVERRIDE_FILE: &str = "zz_tfguard_override.tf";
const BLOCKS_FILE: &str = "zz_tfguard_rehearsed.tf";

/// Changes to the configuration that a rehearsal tries along with the edited state.
#[derive(Default, Clone, Copy)]
pub struct Variation<'a> {
    /// HCL to add to the root module.
    pub blocks: &'a str,
    pub inputs: &'a [InputChange],
}

pub struct Rehearsal<'a> {
    pub host: Host<'a>,
    pub root: &'a Workdir,
    pub rules: &'a Rules,
}

impl<'a> Rehearsal<'a> {
    pub fn of(host: Host<'a>, assessed: &'a AssessedRoot) -> Self {
        Self {
            host,
            root: &assessed.root,
            rules: &assessed.rules,
        }
    }

    /// Plans against `state` and judges the plan. That plan must never be applied: it would change real objects, and
    /// only the copy of the state would record that.
    pub fn rehearse(&self, mut state: StateDocument, variation: Variation) -> Result<Assessment> {
        let canary = Clock::default().now().to_string();
        state.set_output(CANARY, &canary);
        let side = self
            .side_run(&state)
            .and_then(|side| varied(side, variation))
            .context("cannot copy the state for a trial")?;
        let plan = self
            .host
            .runner
            .plan_and_show(&side.root)
            .context("the trial on a copy of the state failed")?;
        // The canary output exists only in the copy, so it proves that Terraform read the copy. A plan against an empty
        // state would destroy nothing, and so would look like a perfect repair.
        ensure!(
            plan.stored_outputs.get(CANARY).is_some_and(|seen| *seen == *canary),
            "the trial did not read its copy of the state, so it proves nothing"
        );
        Ok(self.rules.assess(plan, self.root.state_name()))
    }

    /// Returns a copy of the state with each object imported by its id. This reads the cloud, and writes only the copy.
    pub fn import(&self, state: &StateDocument, objects: &[(&Address, &str)]) -> Result<StateDocument> {
        let side = self.side_run(state)?;
        for (address, id) in objects {
            self.host.runner.import(&side.root, address, id)?;
        }
        side.read()?.context("the import left no state")?.document()
    }

    fn side_run(&self, state: &StateDocument) -> Result<SideRun<'a>> {
        let side = SideRun::beside(self.host, self.root)?;
        side.write(&State::from_document(state)?, &self.rules.policy)?;
        Ok(side)
    }
}

fn varied<'a>(mut side: SideRun<'a>, variation: Variation) -> Result<SideRun<'a>> {
    let mut overrides = BTreeMap::<&str, String>::new();
    for InputChange { input, value, .. } in variation.inputs {
        let (name, text) = (&input.name, to_hcl(value));
        let (module, block) = match input.setting {
            Setting::RootVariable => {
                let flag = Flag::new(FlagName::Var, format!("{name}={}", scalar_text(value).unwrap_or(&text)));
                side.root = side.root.with_flags(side.root.flags.then([flag]));
                continue;
            }
            // The variable's default is overridden, and not the module call. Overriding the call could need a file in
            // the root module, and the trial would then have to run in another directory.
            Setting::Default(_) => (
                &*input.module,
                format!("variable {} {{\n  default = {text}\n}}\n", hcl_string(name)),
            ),
            Setting::Literal(_) => {
                let (parent, call) = parent_and_call(&input.module).context("the input has no call")?;
                (
                    parent,
                    format!("module {} {{\n  {name} = {text}\n}}\n", hcl_string(call)),
                )
            }
        };
        *overrides.entry(module).or_default() += &block;
    }
    for (module, text) in overrides.into_iter().rev() {
        side.add_file(module, OVERRIDE_FILE, &text)?;
    }
    if !variation.blocks.is_empty() {
        side.add_file("", BLOCKS_FILE, variation.blocks)?;
    }
    Ok(side)
}

fn parent_and_call(module: &str) -> Option<(&str, &str)> {
    let (rest, call) = module.strip_suffix('.')?.rsplit_once('.')?;
    Some((rest.strip_suffix("module")?, call))
}

//! This module puts each piece of advice into words.

use serde_json::Value;

use crate::diagnosis::{Cause, Retype};
use crate::explain::{Advice, Assessment, input_name};
use crate::model::{Carry, Config, Input, Setting, counted, shell_word, shorten, some_of, to_hcl};
use crate::repair::{Trial, import_blocks, moved_block, origin};
use crate::report::Commands;

/// A value is cut at this length. Nobody would read more, and the user has all of it in their configuration's history.
const LONGEST_VALUE: usize = 1000;
const MOST_COMMANDS: usize = 3;

pub struct AdviceText {
    /// The text continues a sentence that starts with "To avoid this," or the like.
    pub text: String,
    /// These lines are commands or HCL for the user to copy.
    pub code: Vec<String>,
}

pub fn word(assessment: &Assessment, cause: &Cause, advice: &Advice, commands: &Commands) -> AdviceText {
    let with_code = |text: &str, code: Vec<String>| AdviceText {
        text: text.to_owned(),
        code,
    };
    let plain = |text: &str| with_code(text, Vec::new());
    let or_ignore = |text: &str, may_ignore: bool| match &cause.attribute {
        Some(attribute) if may_ignore => with_code(
            &format!("{text}, or have Terraform disregard it:"),
            vec![format!("lifecycle {{ ignore_changes = [{attribute}] }}")],
        ),
        _ => plain(&format!("{text}.")),
    };
    match advice {
        Advice::ChangeType(retypes) => change_of_type(retypes),
        Advice::ForgetTheDuplicate => {
            plain("forget the old address and leave the object alone, which `tfguard fix` does.")
        }
        Advice::RestoreInput { input, value } => input_line(&assessment.plan.config, input, value),
        Advice::Revert { may_ignore } => or_ignore("put the old value back", *may_ignore),
        Advice::AcceptDrift { may_ignore } => or_ignore("write the real value into the configuration", *may_ignore),
        Advice::Disregard { may_ignore } => {
            let lead = "check whether the state only lacks this value, or has it in another form, as after an import. If the object is right as it is";
            match cause.attribute.as_ref().filter(|_| *may_ignore) {
                Some(attribute) => with_code(
                    &format!("{lead}, have Terraform disregard it:"),
                    vec![format!("lifecycle {{ ignore_changes = [{attribute}] }}")],
                ),
                None => plain(&format!("{lead}, import it again.")),
            }
        }
        Advice::ReadEarlier => plain(
            "drop the depends_on, read the data source outside the module, or apply the awaited change first with -target.",
        ),
        Advice::NarrowTheTrigger => {
            plain("trigger on one attribute that changes only when a replacement is due, such as the id.")
        }
        Advice::Untaint => {
            let untaint = commands.untaint.as_deref().unwrap_or("terraform untaint");
            // `untaint` goes by the state, which knows nothing of a `moved` block until it is applied.
            let stored_at = origin(assessment, &[]);
            let tainted = cause
                .primaries
                .iter()
                .take(MOST_COMMANDS)
                .map(|&object| stored_at(&assessment.plan.changes[object].address).to_string());
            with_code(
                "check that it is healthy, then keep it with:",
                tainted.map(|name| format!("{untaint} {}", shell_word(&name))).collect(),
            )
        }
        Advice::CheckTheTakeover => {
            plain("find the old copies' ids in Terraform's plan above, and check that nothing uses them.")
        }
        Advice::StateTheMoves => plain("say which is which with `tfguard fix --move FROM=TO`, if it was a rename."),
        Advice::FindTheOtherCode => plain("fetch, and bring this checkout up to date, or ask who applied it."),
        Advice::ForgetInstead => {
            plain("use a removed block with destroy = false, if Terraform should only stop managing it.")
        }
    }
}

/// Returns the line of HCL that sets an input to `value`, and the words that say where to write it.
pub fn input_line(config: &Config, input: &Input, value: &Value) -> AdviceText {
    let module = input.module.trim_end_matches('.');
    let call = config.caller(&input.module).map(|(_, call)| call);
    let argument = call.and_then(|call| call.arguments.get(&input.name)?.place.as_ref());
    let text = match (&input.setting, argument, call.and_then(|call| call.place.as_ref())) {
        (Setting::RootVariable, ..) => format!("set {} back:", input_name(input)),
        (_, Some(place), _) => format!("in the call of {module}, change {place} to:"),
        (_, None, Some(place)) => format!("in the call of {module} at {place}, add:"),
        (_, None, None) => format!("in the call of {module}, set:"),
    };
    AdviceText {
        text,
        code: vec![format!("{} = {}", input.name, shorten(&to_hcl(value), LONGEST_VALUE))],
    }
}

fn change_of_type(retypes: &[&Retype]) -> AdviceText {
    let (text, blocks) = match retypes {
        [only] if only.carry == Some(Carry::Moved) => (
            "change the type with a moved block, which needs Terraform 1.8 or OpenTofu 1.10:",
            moved_block(&only.from, &only.to),
        ),
        [only] if only.shown_id().is_some() && only.from.key.is_none() => (
            "forget the object, and import it under its new type:",
            import_blocks(retypes),
        ),
        _ => (
            "keep the same objects under the new type, which `tfguard fix` does.",
            String::new(),
        ),
    };
    AdviceText {
        text: text.to_owned(),
        code: blocks
            .lines()
            .filter(|line| !line.is_empty())
            .map(str::to_owned)
            .collect(),
    }
}

pub fn trial_result(trial: &Trial) -> String {
    let that = if trial.is_joint {
        "that and the other lines"
    } else {
        "that"
    };
    match (trial.saved, &trial.still_destroyed[..]) {
        (0, _) => "Tried on a copy of the state, that saved nothing.".to_owned(),
        (_, []) => format!("Tried on a copy of the state: with {that}, the plan destroys nothing."),
        (saved, _) if trial.opens_a_repair => format!(
            "With {that}, it saves {}. Then run `tfguard fix` again, which can keep more.",
            counted(saved, "object")
        ),
        (saved, rest) if trial.is_joint => format!(
            "These lines together save {}, but not {}.",
            counted(saved, "object"),
            some_of(rest, 5)
        ),
        (saved, rest) => format!("That saves {}, but not {}.", counted(saved, "object"), some_of(rest, 5)),
    }
}

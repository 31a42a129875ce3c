//! What a user can do about a cause that no move repairs.

use super::Commands;
use super::causes::{first, input_name, is_ambiguous, successor};
use crate::engine::assessment::Case;
use crate::engine::diagnosis::Cause;
use crate::engine::diagnosis::cascade::CauseKind;
use crate::engine::diagnosis::trail::Setting;
use crate::engine::repair::adoption;
use crate::model::value::{attribute_path, to_hcl};
use crate::sys::text::{hcl_string, shell_word, shorten};

pub struct Advice {
    pub text: String,
    /// Commands or HCL, to be copied.
    pub code: Vec<String>,
}

pub fn for_cause(case: &Case, cause: &Cause, commands: &Commands) -> Option<Advice> {
    let change = first(case, cause);
    let advice = |text: &str, code: Vec<String>| Some(Advice { text: text.to_owned(), code });
    let ignore =
        || cause.attribute.iter().map(|attribute| format!("lifecycle {{ ignore_changes = [{attribute}] }}")).collect();
    match cause.kind {
        CauseKind::Renamed => {
            let new =
                successor(case, cause.primaries[0]).filter(|new| new.resource_type != change.address.resource_type)?;
            let id = change.before["id"].as_str().filter(|_| !case.plan.hides(change, &attribute_path("id")));
            let blocks = format!(
                "removed {{\n  from = {}\n  lifecycle {{ destroy = false }}\n}}\nimport {{\n  to = {new}\n  id = {}\n}}",
                change.address.resource(),
                hcl_string(id.unwrap_or("ITS IMPORT ID")),
            );
            let each = if cause.primaries.len() > 1 { ", and likewise the others" } else { "" };
            advice(
                &format!("a move cannot change a type, so forget the object and import it{each}:"),
                blocks.lines().map(str::to_owned).collect(),
            )
        }
        CauseKind::AttributeChange if cause.origin.is_empty() => {
            let source = cause.source.as_ref();
            match source.and_then(|source| source.restoring.as_ref()) {
                Some((input, value)) => {
                    let place = match input.setting {
                        Setting::RootVariable => format!("set {} back:", input_name(input)),
                        _ => format!("in the call of {}, set:", input.module.trim_end_matches('.')),
                    };
                    advice(&place, vec![format!("{} = {}", input.name, shorten(&to_hcl(value), 200))])
                }
                None if adoption::is_adoptable(change) => None,
                None => advice("put the old value back, or have Terraform disregard it:", ignore()),
            }
        }
        CauseKind::Drift if cause.origin.is_empty() => {
            advice("write the real value into the configuration, or disregard it:", ignore())
        }
        CauseKind::DeferredRead => advice(
            "drop the depends_on, read the data source outside the module, or apply the awaited change first with -target.",
            Vec::new(),
        ),
        CauseKind::Triggered => {
            advice("trigger on one attribute that changes only when a replacement is due, such as the id.", Vec::new())
        }
        CauseKind::Tainted => {
            let program = commands.untaint.as_deref().unwrap_or("terraform untaint");
            let untaint = cause
                .primaries
                .iter()
                .take(3)
                .map(|&primary| format!("{program} {}", shell_word(&case.plan.changes[primary].name)));
            advice("check that it is healthy, then keep it with:", untaint.collect())
        }
        CauseKind::Deposed => {
            advice("make sure that the new objects have taken over before the old ones go.", Vec::new())
        }
        CauseKind::Removed if case.plan.config.refactorings.order_destruction_of(&change.address) => None,
        CauseKind::Removed if is_ambiguous(case, cause) => {
            advice("if you know which is which, say so with `tfguard fix --move FROM=TO`.", Vec::new())
        }
        CauseKind::Removed if case.plan.config.block(&change.address).is_none() => advice(
            "to keep what Terraform should no longer manage, use a removed block with destroy = false.",
            Vec::new(),
        ),
        _ => None,
    }
}

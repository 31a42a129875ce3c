//! This module puts one cause into words: its headline, the reason under an object, and its explanation.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use itertools::Itertools;

use crate::core::{ChangeId, Finding, Hazard};
use crate::diagnosis::{Cause, CauseId, CauseKind, Evidence, Slight};
use crate::explain::assessment::Assessment;
use crate::explain::objects::relative;
use crate::model::{Input, Key, Setting, counted, module_path, some_of};

pub fn headline(assessment: &Assessment, cause: &Cause) -> String {
    let subject = subject(assessment, cause);
    let (is, was) = if is_plural(assessment, cause) {
        ("are", "were")
    } else {
        ("is", "was")
    };
    let attribute = cause.attribute.as_deref().unwrap_or("an attribute");
    match (cause.kind, cause.origin.first()) {
        (CauseKind::Renamed, _) => rename_headline(assessment, cause),
        (CauseKind::IndexShift, _) => format!("The indexes of {} shifted", shifted(assessment, cause)),
        (CauseKind::AttributeChange, _) => format!("A change of {attribute} replaces {subject}"),
        (CauseKind::Drift, None) => format!("{attribute} of {subject} was changed outside Terraform"),
        (CauseKind::Drift, Some(origin)) => format!("{origin} was changed or deleted outside Terraform"),
        (CauseKind::DeferredRead, origin) => {
            format!(
                "{} is not read until the apply",
                origin.map_or("A data source", String::as_str)
            )
        }
        (CauseKind::Triggered, Some(origin)) => format!("A change to {origin} fires replace_triggered_by"),
        (CauseKind::Triggered, None) => format!("replace_triggered_by fires on {subject}"),
        (CauseKind::Tainted, _) => format!("{subject} {is} tainted"),
        (CauseKind::Deposed, _) => {
            format!(
                "An unfinished replacement left {} behind",
                counted(cause.primaries.len(), "old object")
            )
        }
        (CauseKind::Requested, _) if assessment.first_of(cause).is_replaced() => {
            format!("Replacing {subject} was asked for, with -replace")
        }
        (CauseKind::Requested, _) => "A destroy was asked for".to_owned(),
        (CauseKind::Removed, _) if all_are(assessment, cause, |hazard| hazard.survivor.is_some()) => {
            format!("{subject} {is} in the state under another address too")
        }
        (CauseKind::Removed, _)
            if all_are(assessment, cause, |hazard| {
                assessment.links.of(&hazard.address).is_some_and(|link| link.is_proven)
            }) =>
        {
            let roots = assessment
                .links
                .given
                .iter()
                .filter(|link| link.is_proven)
                .map(|link| &link.other_root);
            format!("{subject} {is} now declared in {}", some_of(roots.unique(), 3))
        }
        (CauseKind::Removed, _) if assessment.is_ambiguous(cause.primaries[0]) => {
            format!("{subject} {was} removed, or renamed")
        }
        (CauseKind::Removed, _) if assessment.is_from_other_code(cause) => {
            format!("{subject} {was} applied from other code")
        }
        (CauseKind::Removed, _) => format!("{subject} {is} no longer in the configuration"),
    }
}

/// What `reason` has worked out about one cause. That takes a look at each of the cause's objects, so it is done once.
#[derive(Default)]
pub struct CauseMemo {
    headline: OnceLock<String>,
    is_from_other_code: OnceLock<bool>,
}

/// Returns the words that follow "because" under an object at which the cause starts.
/// It returns `None` for a change of an attribute, where the value that forces the replacement is the reason.
pub fn reason(
    assessment: &Assessment,
    cause: &Cause,
    memo: &CauseMemo,
    finding: &Finding,
    is_plural: bool,
) -> Option<String> {
    let of_the_cause = || {
        memo.headline
            .get_or_init(|| lowercase_start(&headline(assessment, cause)))
            .clone()
    };
    let (it, is, was, its) = if is_plural {
        ("they", "are", "were", "their")
    } else {
        ("it", "is", "was", "its")
    };
    let (address, attribute) = (&finding.hazard.address, cause.attribute.as_deref().unwrap_or("a value"));
    let successor = assessment.note(finding).and_then(|note| note.successor.as_ref());
    Some(match (cause.kind, cause.origin.first(), successor) {
        (CauseKind::AttributeChange, ..) => return None,
        (CauseKind::Renamed, _, Some(new)) if !is_plural && new.resource_type != address.resource_type => {
            format!("its type changed: it is now declared as {}", relative(new, address))
        }
        (CauseKind::Renamed, _, Some(new)) if !is_plural => format!("it was renamed to {}", relative(new, address)),
        (CauseKind::IndexShift, ..) => format!("{}, because a list gained or lost an item", of_the_cause()),
        (CauseKind::Drift, None, _) => format!("{its} {attribute} was changed outside Terraform"),
        (CauseKind::DeferredRead, ..) => format!(
            "{}, as a depends_on or a reference makes it wait, so Terraform has to assume that {attribute} changes",
            of_the_cause()
        ),
        (CauseKind::Renamed | CauseKind::Drift | CauseKind::Triggered, ..) => of_the_cause(),
        (CauseKind::Tainted, ..) => format!("{it} {is} tainted, by a failed create or by `terraform taint`"),
        (CauseKind::Deposed, ..) => format!(
            "an unfinished replacement left {} behind",
            if is_plural { "these old copies" } else { "this old copy" }
        ),
        (CauseKind::Requested, ..) if assessment.change(finding).is_replaced() => {
            "you asked for that with -replace".to_owned()
        }
        (CauseKind::Requested, ..) => "you asked for a destroy".to_owned(),
        (CauseKind::Removed, ..) => match assessment.links.of(address).filter(|link| link.is_proven) {
            Some(link) => format!(
                "{it} {is} now declared in {}, which would create {} anew",
                link.other_root,
                if is_plural { "them" } else { "it" }
            ),
            None if *memo
                .is_from_other_code
                .get_or_init(|| assessment.is_from_other_code(cause)) =>
            {
                format!("{it} {was} applied from other code, and never declared in this checkout")
            }
            None => format!("{it} {is} no longer in the configuration"),
        },
    })
}

/// Returns a headline with its first letter in lower case, for use inside a sentence.
/// A headline starts with a capital unless it starts with an address.
fn lowercase_start(headline: &str) -> String {
    let mut letters = headline.chars();
    letters
        .next()
        .into_iter()
        .flat_map(char::to_lowercase)
        .chain(letters)
        .collect()
}

pub fn explanation(assessment: &Assessment, cause: &Cause) -> Option<String> {
    let objects = if cause.primaries.len() == 1 {
        "object".to_owned()
    } else {
        counted(cause.primaries.len(), "object")
    };
    let attribute = cause.attribute.as_deref().unwrap_or("a value");
    match cause.kind {
        CauseKind::Renamed | CauseKind::IndexShift => {
            let caveat = needs_its_old_name(assessment, cause).map(|attribute| {
                format!(" A change of {attribute} comes with it, so a move alone does not keep it; `tfguard fix` looks for what else it takes.")
            });
            Some(format!(
                "Terraform would delete the {objects}, and start afresh at the new address.{}",
                caveat.unwrap_or_default()
            ))
        }
        CauseKind::AttributeChange => attribute_explanation(assessment, cause),
        CauseKind::DeferredRead => {
            let awaited = if cause.origin.len() > 1 {
                format!("a change to {}", some_of(&cause.origin[1..], 2))
            } else {
                "another change".into()
            };
            Some(format!(
                "It waits for {awaited}, so {attribute} is unknown for now, and may not change at all."
            ))
        }
        CauseKind::Drift if cause.origin.is_empty() => {
            Some("The configuration is as it was; the replacement would undo that change.".into())
        }
        CauseKind::Removed
            if cause.primaries.iter().all(|&primary| {
                assessment
                    .plan
                    .config
                    .refactorings
                    .order_destruction_of(&assessment.plan.changes[primary].address)
            }) =>
        {
            Some("A removed block asks for this destruction.".into())
        }
        CauseKind::Removed if assessment.is_from_other_code(cause) => {
            Some("Its block was never in this checkout's history.".into())
        }
        CauseKind::Deposed => Some("create_before_destroy stopped before its last step, which this plan takes.".into()),
        _ => None,
    }
}

fn all_are(assessment: &Assessment, cause: &Cause, test: impl Fn(&Hazard) -> bool) -> bool {
    let mut findings = cause.primaries.iter().map(|&primary| assessment.finding(primary));
    findings.all(|finding| finding.is_some_and(|finding| test(&finding.hazard)))
}

/// Returns the attribute that changes along with a rename and cannot be updated, so that a move alone does not help.
fn needs_its_old_name<'a>(assessment: &'a Assessment, cause: &Cause) -> Option<&'a str> {
    let is_ours = |id: CauseId| std::ptr::eq(&assessment.diagnosis.causes[id], cause);
    let mut moves = assessment
        .diagnosis
        .moves
        .iter()
        .filter(|step| step.cause.is_some_and(is_ours));
    moves.find_map(|step| match &step.evidence {
        Evidence::ChangedName {
            attribute,
            may_be_updated: false,
            ..
        } => Some(attribute.as_str()),
        _ => None,
    })
}

/// True if one module or resource was renamed as a whole, so that the headline already says where each object went.
pub fn is_whole_rename(assessment: &Assessment, cause: &Cause) -> bool {
    renamed_whole(assessment, cause).is_some()
}

pub fn input_name(input: &Input) -> String {
    match &input.setting {
        Setting::RootVariable => format!("var.{}", input.name),
        _ => format!("the input {} of {}", input.name, input.module.trim_end_matches('.')),
    }
}

fn attribute_explanation(assessment: &Assessment, cause: &Cause) -> Option<String> {
    let slight = assessment.slight_change(cause).map(|slight| match slight {
        Slight::Separator => "Only a separator differs.",
        Slight::LetterCase => "Only the letter case differs.",
        Slight::Order => "Only the order differs.",
        Slight::EmptyKeysAdded => "No key changes its value, and the new keys are empty.",
    });
    let source = cause.source.as_ref();
    let from: Vec<String> = match source {
        _ if !cause.origin.is_empty() => cause
            .origin
            .iter()
            .map(|origin| format!("{origin} (known after apply)"))
            .collect(),
        Some(source) => match &source.restoring {
            Some((input, _)) => vec![input_name(input)],
            None => source
                .input
                .iter()
                .map(input_name)
                .chain(source.data_source.clone())
                .collect(),
        },
        None => Vec::new(),
    };
    let set = match (source.and_then(|source| source.place.as_ref()), from.is_empty()) {
        (Some(place), false) => Some(format!("It is set at {place}, from {}.", some_of(&from, 2))),
        (None, false) => Some(format!("It comes from {}.", some_of(&from, 2))),
        (_, true) => None,
    };
    Some(
        slight
            .map(str::to_owned)
            .into_iter()
            .chain(set)
            .collect::<Vec<_>>()
            .join(" "),
    )
    .filter(|text| !text.is_empty())
}

fn rename_headline(assessment: &Assessment, cause: &Cause) -> String {
    let from = &assessment.first_of(cause).address;
    let to = assessment.successor(cause.primaries[0]).unwrap_or(from);
    let is_same_block = |&primary: &ChangeId| {
        assessment
            .successor(primary)
            .is_some_and(|to| to.resource() == assessment.plan.changes[primary].address.resource())
    };
    if from.resource_type != to.resource_type {
        format!(
            "{} changed {} type to {}",
            subject(assessment, cause),
            if cause.primaries.len() > 1 { "their" } else { "its" },
            to.resource_type
        )
    } else if let Some((from, to)) = renamed_whole(assessment, cause) {
        format!("{from} was renamed to {to}")
    } else if !cause.primaries.iter().all(is_same_block) {
        format!(
            "{} {} renamed",
            subject(assessment, cause),
            if is_plural(assessment, cause) { "were" } else { "was" }
        )
    } else if from
        .keys()
        .zip(to.keys())
        .any(|keys| matches!(keys, (Some(Key::Index(_)), Some(Key::Name(_)))))
    {
        format!("{} went from count to for_each", shifted(assessment, cause))
    } else {
        format!("The keys of {} changed", shifted(assessment, cause))
    }
}

/// Returns the old and the new name of the one module or resource whose renaming accounts for every object at which the
/// cause starts, if there is one.
fn renamed_whole(assessment: &Assessment, cause: &Cause) -> Option<(String, String)> {
    let mut wholes = cause.primaries.iter().map(|&primary| {
        let from = &assessment.plan.changes[primary].address;
        let to = assessment.successor(primary)?;
        let (old, new) = from.differing_modules(to);
        match (
            from.local_name() == to.local_name() && !old.is_empty() && !new.is_empty(),
            from.key == to.key,
        ) {
            (true, true) => Some((module_path(old), module_path(new))),
            (false, true) => Some((from.without_key().to_string(), to.without_key().to_string())),
            (_, false) => (cause.primaries.len() == 1).then(|| (from.to_string(), to.to_string())),
        }
    });
    let whole = wholes.next()??;
    (cause.kind == CauseKind::Renamed && wholes.all(|other| other.as_ref() == Some(&whole))).then_some(whole)
}

/// Returns the names of the modules or resources whose keys change.
fn shifted(assessment: &Assessment, cause: &Cause) -> String {
    let names = cause.primaries.iter().filter_map(|&primary| {
        let from = &assessment.plan.changes[primary].address;
        let to = assessment.successor(primary)?;
        Some(
            match from.modules.iter().zip(&to.modules).position(|(old, new)| old != new) {
                Some(depth) => from.modules[..=depth]
                    .iter()
                    .map(|module| format!("module.{}", module.name))
                    .collect::<Vec<_>>()
                    .join("."),
                None => from.resource(),
            },
        )
    });
    let names: Vec<String> = names.collect::<BTreeSet<_>>().into_iter().collect();
    if let [one, other] = &names[..] {
        format!("{one} and {other}")
    } else {
        some_of(names, 1)
    }
}

fn resources(assessment: &Assessment, cause: &Cause) -> BTreeSet<String> {
    cause
        .primaries
        .iter()
        .map(|&primary| assessment.plan.changes[primary].address.resource())
        .collect()
}

fn is_plural(assessment: &Assessment, cause: &Cause) -> bool {
    cause.primaries.len() > 1 && (resources(assessment, cause).len() > 1 || cause.kind != CauseKind::AttributeChange)
}

fn subject(assessment: &Assessment, cause: &Cause) -> String {
    let (first, count) = (assessment.first_of(cause), cause.primaries.len());
    let has_one_type = cause
        .primaries
        .iter()
        .all(|&primary| assessment.plan.changes[primary].address.resource_type == first.address.resource_type);
    match resources(assessment, cause).len() {
        _ if count == 1 => first.name.clone(),
        1 if cause.kind == CauseKind::AttributeChange => first.address.resource(),
        1 => format!("{count} instances of {}", first.address.resource()),
        _ if has_one_type => format!("{count} {} objects", first.address.resource_type),
        _ => format!("{count} objects"),
    }
}

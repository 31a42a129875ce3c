//! This module has the words about a single object: its fate, what is lost with it, and any doubt about it.

use crate::core::{Change, Finding, Hazard, Operation, Origin, Tier};
use crate::detect::{Circumstance, UndoneWork};
use crate::diagnosis::{Doubt, forcing};
use crate::diff::Wording;
use crate::explain::assessment::Assessment;
use crate::explain::causes;
use crate::explain::harms::hazard_lines;
use crate::model::{Address, attribute_path};
use crate::report::Page;

const DETAIL_WIDTH: usize = 200;
const ONE_OBJECT: &str = "Old and new are one object, so deleting the old takes the replacement too, and leaves none.";

/// Returns a numbered list of all findings, from which a person can choose one at the prompt.
pub fn list(assessment: &Assessment, colour: bool) -> String {
    let mut page = Page::new(colour);
    for (finding, number) in assessment.verdict.findings.iter().zip(1..) {
        page.verbatim(
            "",
            &format!("{number:>3}  {:<7}  {}", finding.hazard.effect, finding.hazard.label()),
        );
        mark(&mut page, assessment, finding);
    }
    page.finish()
}

pub fn details(assessment: &Assessment, finding: &Finding, colour: bool) -> String {
    let change = assessment.change(finding);
    let mut page = Page::new(colour);
    page.heading(&change.label());
    mark(&mut page, assessment, finding);
    if finding.hazard.action().is_none() {
        for line in hazard_lines(assessment, finding) {
            page.hanging("  ", "    ", &line);
        }
        return page.finish();
    }
    let identity = change
        .address
        .knowledge()
        .shown_identifiers()
        .into_iter()
        .filter(|name| change.before[name].is_string());
    let wording = Wording::new(&assessment.plan, change);
    let identity = identity.map(|name| format!("{name} = {}", wording.old_value(&attribute_path(name), DETAIL_WIDTH)));
    let forcing = forcing::of(change)
        .into_iter()
        .map(|forcing| format!("Forced by {}", wording.change_at(&forcing.path, DETAIL_WIDTH)));
    let cause = assessment
        .diagnosis
        .causes
        .iter()
        .find(|cause| cause.objects().any(|object| Some(object) == finding.hazard.action()));
    let cause = cause.map(|cause| format!("Cause: {}", causes::headline(assessment, cause)));
    let rule = finding.rule_place.iter().map(|place| format!("Policy: {place}"));
    let lines = [format!("It is {}.", fate(change))]
        .into_iter()
        .chain(identity)
        .chain(forcing)
        .chain(cause)
        .chain(doubt(assessment, finding));
    lines
        .chain(loss(finding, change))
        .chain(rule)
        .chain(finding.message.clone())
        .for_each(|line| page.hanging("  ", "    ", &line));
    page.finish()
}

fn mark(page: &mut Page, assessment: &Assessment, finding: &Finding) {
    page.mark(finding.tier, finding.overridden && assessment.is_refused);
}

pub fn fate(change: &Change) -> &'static str {
    match change.operation {
        Operation::DeleteThenCreate => "deleted before its replacement exists",
        Operation::CreateThenDelete => "deleted after its replacement is created",
        Operation::CreateAndForget => "replaced, and the old object leaves the state",
        Operation::Forget => "forgotten: it leaves the state, but is not deleted",
        Operation::Delete => "deleted",
        _ => "planned with an action that tfguard does not know, and may be destroyed",
    }
}

/// Returns the lines that say what is lost with an object that Terraform deletes or replaces.
pub fn loss(finding: &Finding, change: &Change) -> Vec<String> {
    if !finding.hazard.effect.destroys() {
        return Vec::new();
    }
    if finding.hazard.forgets_the_old_object {
        return vec!["The old object keeps its data, but whatever refers to it gets a new, empty one".to_owned()];
    }
    let notes = change.deletion_notes();
    let lost = change
        .knowledge()
        .what_is_lost()
        .filter(|_| finding.tier == Tier::Critical && !notes.is_kept);
    let fate = if !finding.will_be_saved() {
        "Lost"
    } else {
        "Saved first"
    };
    shared_fate(&finding.hazard)
        .into_iter()
        .chain(lost.map(|lost| format!("{fate}: {lost}")))
        .chain(notes.sentences)
        .collect()
}

/// Returns the newer work that this object's change undoes, if the checkout is behind.
pub fn undone_work<'a>(assessment: &'a Assessment, finding: &Finding) -> Option<&'a UndoneWork> {
    let (Origin::Action(id) | Origin::Situation(id) | Origin::Harms(id, _)) = &finding.hazard.origin else {
        return None;
    };
    let mut circumstances = assessment
        .run
        .situation
        .iter()
        .filter(|_| assessment.verdict.has_a_situation);
    circumstances.find_map(|circumstance| match circumstance {
        Circumstance::Behind(undone) => undone.get(id),
        _ => None,
    })
}

/// Returns a warning if another address, or the object's own replacement, is the same real object.
pub fn shared_fate(hazard: &Hazard) -> Option<String> {
    let warning = |survivor| format!("{survivor} is the same object, so deleting this takes that one too.");
    hazard
        .survivor
        .as_ref()
        .map(warning)
        .or_else(|| hazard.takes_its_replacement.then(|| ONE_OBJECT.to_owned()))
}

/// Returns a sentence that says why an object is in the plan, if the run uses `-target` and no target
/// covers the object.
pub fn beyond_the_targets(Assessment { plan, run, .. }: &Assessment, change: &Change) -> Option<String> {
    if run.targets.is_empty() || run.targets.iter().any(|target| change.address.is_within(target)) {
        return None;
    }
    if !plan.is_destroy_requested {
        return Some("It is not targeted, but a target depends on it.".to_owned());
    }
    let dependencies = plan.dependencies.get(&change.name).into_iter().flatten();
    let is_targeted = |name: &&String| {
        run.targets.iter().any(|target| {
            Address::parse(target).is_some_and(|target| target.resource() == **name)
                || name.starts_with(&format!("{target}."))
        })
    };
    let target = dependencies
        .into_iter()
        .find(is_targeted)
        .map_or("a target", String::as_str);
    Some(format!(
        "It is not targeted, and only goes because it depends on {target}."
    ))
}

/// Returns a sentence about another object that is, could be, or only resembles the one that this finding destroys.
pub fn doubt(assessment: &Assessment, finding: &Finding) -> Option<String> {
    let near = |other: &Address| relative(other, &finding.hazard.address);
    if let Some(owner) = assessment.diagnosis.inlined.get(&finding.hazard.action()?) {
        return Some(format!(
            "{} now declares the same, so deleting this takes it from there.",
            near(owner)
        ));
    }
    if let Some(link) = assessment.links.of(&finding.hazard.address) {
        let verb = if link.is_proven { "is" } else { "could be" };
        return Some(format!(
            "It {verb} {} in {}, which would create it anew.",
            link.to, link.other_root
        ));
    }
    Some(match assessment.note(finding)?.doubt.as_ref()? {
        Doubt::Ambiguous(alike) => {
            let shown: Vec<String> = alike.iter().take(2).map(Address::to_string).collect();
            let others = if alike.len() > 2 { " or others" } else { "" };
            format!(
                "It could be {}{others}; this plan alone does not show that it is.",
                shown.join(" or ")
            )
        }
        Doubt::HasAnotherName { other, attribute } => format!("It could be {}, with another {attribute}.", near(other)),
        Doubt::Differs { other, attribute } => format!("Not a rename: {} differs in {attribute}.", near(other)),
    })
}

/// Returns `address` as text, without its module path if the address `beside` has the same module path.
pub fn relative(address: &Address, beside: &Address) -> String {
    address
        .rebased(&beside.modules, &[])
        .filter(|_| address.modules == beside.modules)
        .unwrap_or_else(|| address.clone())
        .to_string()
}

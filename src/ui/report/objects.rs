//! What there is to say about one object.

use foldhash::HashSet;
use itertools::Itertools;
use serde_json::Value;

use crate::engine::{Assessment, Doubt, Finding, Forcing, forcing};
use crate::model::{
    Address, Change, Circumstance, Operation, Origin, Plan, Reading, Step, Tier, attribute_path, path_text, value,
};
use crate::sys::{shorten, shorten_both, some_of};
use crate::ui::report::harms::hazard_lines;
use crate::ui::report::page::Page;
use crate::ui::report::{causes, situation};

const VALUE_WIDTH: usize = 32;
const DETAIL_WIDTH: usize = 200;
const ONE_OBJECT: &str = "Old and new are one object, so deleting the old takes the replacement too, and leaves none.";

/// Every object, numbered, for choosing one at the prompt.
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
    let identity = identity.map(|name| {
        format!(
            "{name} = {}",
            shown(
                &assessment.plan,
                change,
                &attribute_path(name),
                &change.before,
                DETAIL_WIDTH
            )
        )
    });
    let forcing = forcing::of(change).into_iter().map(|forcing| {
        format!(
            "Forced by {}",
            difference(&assessment.plan, change, &forcing.path, DETAIL_WIDTH)
        )
    });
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

pub fn mark(page: &mut Page, assessment: &Assessment, finding: &Finding) {
    match finding.tier {
        Tier::Critical => page.flag("CRITICAL", true),
        Tier::Routine => page.flag("routine", false),
        Tier::Guarded => {}
    }
    if finding.overridden && assessment.is_refused {
        page.flag("allowed", false);
    }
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

/// The forcing attributes on one line. Unknown values follow another object, which says more than they do.
pub fn forced_by(assessment: &Assessment, finding: &Finding) -> Option<String> {
    let (plan, change) = (&assessment.plan, assessment.change(finding));
    let upstream = assessment
        .note(finding)
        .and_then(|note| note.upstream)
        .map(|other| &plan.changes[other].address);
    let forcing = forcing::of(change);
    let (first, others) = forcing
        .split_first()
        .map_or((None, &[][..]), |(first, others)| (Some(first), others));
    let name = |forcing: &Forcing| path_name(plan, change, &forcing.path);
    let first = first.map(|first| difference(plan, change, &first.path, VALUE_WIDTH));
    let from = upstream.map(|other| format!("follows {}", relative(other, &change.address)));
    let also = (!others.is_empty()).then(|| format!("also {}", some_of(others.iter().map(name), 3)));
    Some([first, from, also].into_iter().flatten().collect::<Vec<_>>().join("; ")).filter(|line| !line.is_empty())
}

/// What goes with an object that Terraform deletes or replaces.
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
    finding
        .hazard
        .survivor
        .iter()
        .map(survivor_warning)
        .chain(finding.hazard.takes_its_replacement.then(|| ONE_OBJECT.to_owned()))
        .chain(lost.map(|lost| format!("{fate}: {lost}")))
        .chain(notes.sentences)
        .collect()
}

/// What the plan does to an object that its situation is about, and whose work that undoes.
pub fn in_its_situation(assessment: &Assessment, finding: &Finding) -> Vec<String> {
    let (plan, change) = (&assessment.plan, assessment.change(finding));
    let (Origin::Action(id) | Origin::Situation(id)) = finding.hazard.origin else {
        return Vec::new();
    };
    if !assessment.verdict.has_a_situation {
        return Vec::new();
    }
    let work = assessment
        .run
        .situation
        .iter()
        .find_map(|circumstance| match circumstance {
            Circumstance::Behind(undone) => undone.get(&id),
            _ => None,
        });
    let attribute = work
        .and_then(|work| work.attribute.as_deref())
        .or(change.changed_attributes().next());
    let what = match (change.operation, attribute) {
        (Operation::Delete, _) => Some("would be deleted".to_owned()),
        (_, Some(name)) if finding.hazard.action().is_none() => {
            Some(difference(plan, change, &attribute_path(name), VALUE_WIDTH))
        }
        _ => None,
    };
    what.into_iter().chain(work.map(situation::origin)).collect()
}

pub fn survivor_warning(survivor: &Address) -> String {
    format!("{survivor} is the same object, so deleting this takes that one too.")
}

/// Why an object is in a plan whose `-target` does not name it.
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
            let shown: Vec<String> = alike.iter().take(2).map(near).collect();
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

/// `path: old → new`; for a map, the keys that change.
pub fn difference(plan: &Plan, change: &Change, path: &[Step], width: usize) -> String {
    let before = value::at(&change.before, path);
    let after = value::at(&change.after, path);
    let unknown = value::at(&change.after_unknown, path);
    let name = path_name(plan, change, path);
    let is_wholly_marked = |marks| (0..=path.len()).any(|depth| *value::at(marks, &path[..depth]) == true);
    let is_opaque = [&change.before_sensitive, &change.after_sensitive, &change.after_unknown]
        .into_iter()
        .any(is_wholly_marked);
    if after.is_object() && (before.is_object() || before.is_null()) && !is_opaque {
        let entries = |side| Value::as_object(side).into_iter().flatten();
        let pairs = entries(before).merge_join_by(entries(after), |old, new| old.0.cmp(new.0));
        let differing = pairs
            .filter(|pair| (*pair).both().is_none_or(|(old, new)| old != new))
            .map(|pair| pair.into_left().0);
        let changed = differing
            .merge(entries(unknown).map(|(key, _)| key))
            .dedup()
            .filter_map(|key| {
                let part = [path, &[Step::Name(key.clone())]].concat();
                let label = if plan.secrets.hide_key(key) {
                    "(sensitive)".to_owned()
                } else {
                    shorten(key, width)
                };
                match (before.get(key), after.get(key).or(unknown.get(key))) {
                    (None, _) => Some(format!("adds {label} = {}", planned(plan, change, &part, width))),
                    (_, None) => Some(format!("drops {label}")),
                    (old, new) => (old != new || change.is_unknown_at(&part))
                        .then(|| format!("{label} {}", old_and_new(plan, change, &part, width))),
                }
            });
        return format!("{name}: {}", some_of(changed, if width > VALUE_WIDTH { 50 } else { 4 }));
    }
    if let Some(elements) =
        changed_elements(before, after, width).filter(|_| !plan.hides(change, path) && !change.is_unknown_at(path))
    {
        return format!("{name}: {elements}");
    }
    format!("{name}: {}", old_and_new(plan, change, path, width))
}

/// For two lists that are too long to show whole, and would look the same once cut.
fn changed_elements(before: &Value, after: &Value, width: usize) -> Option<String> {
    let (old, new) = (before.as_array()?, after.as_array()?);
    let only_in = |verb: &str, one: &[Value], other: &[Value]| {
        let other: HashSet<&Value> = other.iter().collect();
        let own = one.iter().filter(|element| !other.contains(element));
        let names = some_of(
            own.map(|element| shorten(&value::without_unset(element).to_string(), 2 * width)),
            3,
        );
        (!names.is_empty()).then(|| format!("{verb} {names}"))
    };
    let text = [only_in("adds", new, old), only_in("drops", old, new)]
        .into_iter()
        .flatten()
        .join("; ");
    (!text.is_empty() && before.to_string().len().max(after.to_string().len()) > width).then_some(text)
}

fn old_and_new(plan: &Plan, change: &Change, path: &[Step], width: usize) -> String {
    let (old, new) = (
        shown(plan, change, path, &change.before, usize::MAX),
        planned(plan, change, path, usize::MAX),
    );
    shorten_both(&old, &new, width).join(" → ")
}

fn planned(plan: &Plan, change: &Change, path: &[Step], width: usize) -> String {
    if change.unread.contains(value::attribute_of(path)) {
        "(see the plan)".to_owned()
    } else if change.is_unknown_at(path) {
        "(known after apply)".to_owned()
    } else {
        shown(plan, change, path, &change.after, width)
    }
}

pub fn shown(plan: &Plan, change: &Change, path: &[Step], side: &Value, width: usize) -> String {
    match plan.hides(change, path) {
        true if plan.reading == Reading::EarlyJson && change.before_sensitive.is_null() => "(hidden)".to_owned(),
        true => "(sensitive)".to_owned(),
        false => shorten(&value::at(side, path).to_string(), width),
    }
}

fn path_name(plan: &Plan, change: &Change, path: &[Step]) -> String {
    shorten(&path_text(plan.showable(change, path)), 2 * VALUE_WIDTH)
}

/// Without the modules, where they are those of the object beside it.
pub fn relative(address: &Address, beside: &Address) -> String {
    address
        .rebased(&beside.modules, &[])
        .filter(|_| address.modules == beside.modules)
        .unwrap_or_else(|| address.clone())
        .to_string()
}

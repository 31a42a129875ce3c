//! Detects that the plan undoes work which another branch has and this checkout lacks.
//!
//! Being behind is harmless until somebody applies that work. So the state must show the work, by holding an object
//! that the work added or a value that it set. If `origin/main` has changed `size = 10` to 25, a plan from 25 to 10
//! undoes that.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use itertools::Itertools;
use serde_json::Value;

use crate::config::{CheckedOutCode, Definition, Edit, Inputs, Name};
use crate::core::{Change, ChangeId, Operation, Plan};
use crate::detect::situation::circumstance::UndoneWork;
use crate::detect::situation::old_code::recorded::is_of_branch;
use crate::detect::situation::old_code::values::{Trace, Values, at};
use crate::model::attribute_of;
use crate::record::{Branch, Commit, Edits, History, RecordedApply};

/// This many recent commits are searched for the user's own edits.
const RECENT_COMMITS: usize = 20;

/// What other branches have done to a root, and this checkout lacks.
pub struct Lacking<'a> {
    pub checkout: &'a CheckedOutCode,
    /// The edits of the main branches come first, then those of other branches. Each group is ordered newest first.
    pub edits: &'a Edits,
    /// Says whether the record of earlier applies shows this edit's result as applied, or `None` if it cannot tell.
    pub is_recorded: &'a dyn Fn(&Edit) -> Option<bool>,
    /// These applies were experiments that this run may undo, so the work on their branches is no evidence.
    pub experiments: &'a [&'a RecordedApply],
}

/// A sign that a change undoes an edit. This checkout's own work may still explain the change.
struct Suspicion {
    /// The edit's index in `Edits::read`.
    edit: usize,
    values: Rc<Values>,
    inputs: Rc<Inputs>,
    trace: Trace,
}

impl Lacking<'_> {
    pub fn undone_by(&self, plan: &Plan, history: &dyn History) -> BTreeMap<ChangeId, UndoneWork> {
        let drifted: BTreeSet<(&str, &str)> = plan
            .drift
            .iter()
            .flat_map(|drift| drift.changed_attributes().map(|name| (drift.name.as_str(), name)))
            .collect();
        let mut undone = BTreeMap::new();
        for (id, change) in plan
            .changed()
            .filter(|(_, change)| change.deposed.is_none() && !self.edits.read.is_empty())
        {
            let confirmed = |Suspicion {
                                 values, inputs, trace, ..
                             }: &Suspicion| {
                let has_drifted = values
                    .path
                    .first()
                    .is_some_and(|name| drifted.contains(&(change.name.as_str(), name)));
                let is_given = inputs
                    .open_variables
                    .iter()
                    .filter_map(|name| plan.variables.get(name))
                    .any(|value| values.brings(value));
                *trace != Trace::Hidden || !(has_drifted || is_given || inputs.has_outside_source || values.is_unknown)
            };
            let work = self
                .suspicions(change)
                .into_iter()
                .filter(confirmed)
                .find_map(|suspicion| {
                    Some(UndoneWork {
                        commit: self.confirm(&suspicion, change, history)?,
                        attribute: suspicion.values.path.first().cloned(),
                        is_a_removal: false,
                    })
                });
            undone.extend(work.map(|work| (id, work)));
        }
        undone
    }

    /// Returns the deletions whose block no commit of this checkout has ever had.
    pub fn never_declared(
        &self,
        plan: &Plan,
        history: &dyn History,
        is_readable: impl Fn(&str) -> bool,
    ) -> BTreeSet<ChangeId> {
        let deleted = plan
            .changed()
            .filter(|(_, change)| change.operation == Operation::Delete);
        let mut missing: Vec<(ChangeId, Name)> = deleted
            .filter_map(|(id, change)| Some((id, self.checkout.missing_block(&change.address)?)))
            .collect();
        missing.retain(|(_, name)| is_readable(&name[0]));
        // Most blocks have only just been removed, so trying the newest edits first spares reading the whole history.
        for commits in [0, 1, RECENT_COMMITS, usize::MAX] {
            let Some((edits, is_all)) = (!missing.is_empty()).then(|| history.latest(commits)).flatten() else {
                break;
            };
            let known: BTreeSet<&Name> = edits.iter().map(|edit| &edit.name).collect();
            missing.retain(|(_, name)| !known.contains(name));
            if is_all {
                let committed: BTreeSet<&String> = edits
                    .iter()
                    .filter(|edit| !edit.commit.is_empty())
                    .map(|edit| &edit.name[0])
                    .collect();
                return missing
                    .into_iter()
                    .filter(|(_, name)| committed.contains(&name[0]))
                    .map(|(id, _)| id)
                    .collect();
            }
        }
        BTreeSet::new()
    }

    /// Returns a suspicion for each edit that this change may undo, the surest first.
    fn suspicions(&self, change: &Change) -> Vec<Suspicion> {
        let (address, checkout) = (&change.address, self.checkout);
        let (releases, missing) = (checkout.releases_of(address), checkout.missing_block(address));
        let mut found = Vec::new();
        let mut look = |values: Values, inputs: Inputs| {
            let (values, inputs) = (Rc::new(values), Rc::new(inputs));
            for (index, edit) in self.edits.read.iter().enumerate() {
                let trace = match &missing {
                    Some(block) if edit.name == *block && edit.to.is_some() => Trace::Shown {
                        literals: BTreeSet::new(),
                        is_exact: true,
                    },
                    _ if missing.is_none() && inputs.include(&edit.name) || releases.contains(&edit.name) => {
                        values.trace(&edit.name, [edit.from.as_ref(), edit.to.as_ref(), self.here(edit)])
                    }
                    _ => continue,
                };
                if self.is_evidence(edit, &trace) {
                    found.push(Suspicion {
                        edit: index,
                        values: values.clone(),
                        inputs: inputs.clone(),
                        trace,
                    });
                }
            }
        };
        if change.operation == Operation::Delete {
            look(Values::of_the_instance(change), checkout.inputs_of_keys(address));
        } else {
            let forcing = change.replace_paths.iter().map(|path| attribute_of(path));
            let paths = change
                .changed_attributes()
                .chain(forcing)
                .unique()
                .map(|attribute| vec![attribute.to_owned()]);
            for values in paths.flat_map(|path| self.changed_parts(change, path)) {
                let inputs = checkout.inputs_of(address, &values.path);
                look(values, inputs);
            }
        }
        found.sort_by_key(|suspicion| suspicion.trace == Trace::Hidden);
        found
    }

    /// True if the edit seems to have been applied. Work on a main branch is meant to be applied, so it counts unless
    /// the state shows otherwise. Work on any other branch counts only if the state holds exactly what it sets. Where
    /// the state does not settle the question, the record of earlier applies overrules both assumptions.
    fn is_evidence(&self, edit: &Edit, trace: &Trace) -> bool {
        let Branch { name, is_main } = self.branch(edit);
        let (is_main, is_an_experiment) = (*is_main, |apply: &&RecordedApply| is_of_branch(apply, name));
        if !is_main && self.experiments.iter().any(is_an_experiment) {
            return false;
        }
        match (trace, (self.is_recorded)(edit)) {
            (Trace::Absent, _) => false,
            (Trace::Hidden, recorded) => recorded.unwrap_or(is_main) && edit.from.as_ref() == self.here(edit),
            (Trace::Shown { is_exact, .. }, recorded) => *is_exact || recorded.unwrap_or(is_main),
        }
    }

    /// Splits a changed attribute into its changed parts, as finely as the configuration spells them out.
    /// That way, a change to one entry is no evidence about another.
    fn changed_parts(&self, change: &Change, path: Vec<String>) -> Vec<Values> {
        let sides = [&change.before, &change.after].map(|side| at(side, &path));
        let is_split =
            sides.iter().flatten().all(|value| value.is_object()) && self.checkout.spells_out(&change.address, &path);
        if !is_split || at(&change.after_unknown, &path).contains(&&Value::Bool(true)) {
            return vec![Values::of(change, path)];
        }
        let keys = sides
            .iter()
            .flatten()
            .filter_map(|value| value.as_object())
            .flat_map(|fields| fields.keys())
            .unique();
        let paths = keys.map(|key| [&path[..], std::slice::from_ref(key)].concat());
        paths
            .filter(|inner| at(&change.before, inner) != at(&change.after, inner))
            .flat_map(|inner| self.changed_parts(change, inner))
            .collect()
    }

    /// Returns the commit of the suspected edit, unless this checkout's own work explains the change.
    fn confirm(&self, suspicion: &Suspicion, change: &Change, history: &dyn History) -> Option<Commit> {
        let edit = &self.edits.read[suspicion.edit];
        // Follow the branch's later edits of this definition. If this checkout has one of those versions, as after a
        // squash merge, then it does not lack the work.
        let mut versions = vec![&edit.to];
        for later in self.edits.read[..suspicion.edit]
            .iter()
            .rev()
            .filter(|later| later.name == edit.name)
        {
            if versions.contains(&&later.from) {
                versions.push(&later.to);
            }
        }
        if versions.iter().any(|version| version.as_ref() == self.here(edit)) {
            return None;
        }
        let branch = self.branch(edit);
        let commit = history.describe(&edit.commit, &branch.name)?;
        let (pending, recent) = (
            history.pending()?,
            if branch.is_main {
                Rc::default()
            } else {
                history.latest(RECENT_COMMITS)?.0
            },
        );
        let has_left_it_behind =
            |own: &Edit| own.name == edit.name && (versions.contains(&&own.to) || versions.contains(&&own.from));
        let blocks = self
            .checkout
            .blocks(&change.address)
            .map(|(_, name)| name)
            .collect_vec();
        let names = [blocks.clone(), self.checkout.releases_of(&change.address)].concat();
        let explains_it = |own: &Edit| {
            // If our own edit is not applied yet, the state holds its old version. So look for the edit in reverse.
            let trace = || {
                suspicion
                    .values
                    .trace(&own.name, [own.to.as_ref(), own.from.as_ref(), own.to.as_ref()])
            };
            (suspicion.inputs.include(&own.name) || names.contains(&own.name))
                && match (&suspicion.trace, trace()) {
                    (_, Trace::Absent) => false,
                    (Trace::Shown { literals, .. }, Trace::Shown { literals: own, .. }) => !literals.is_disjoint(&own),
                    (Trace::Shown { .. }, Trace::Hidden) if branch.is_main => false,
                    _ => true,
                }
        };
        // The object is in the state, so the commit that wrote its block or its module call has been applied, and so
        // have all earlier commits.
        let is_its_birth = |own: &&Edit| own.from.is_none() && !own.commit.is_empty() && blocks.contains(&own.name);
        let is_own_work = [pending, recent].iter().any(|edits| {
            let birth = edits.iter().find(is_its_birth).map(|own| &own.commit);
            edits.iter().any(has_left_it_behind)
                || edits
                    .iter()
                    .take_while(|own| Some(&own.commit) != birth)
                    .any(explains_it)
        });
        (!is_own_work).then_some(commit)
    }

    fn branch(&self, edit: &Edit) -> &Branch {
        &self.edits.branches[&edit.commit]
    }

    fn here(&self, edit: &Edit) -> Option<&Definition> {
        self.checkout.definitions.0.get(&edit.name)
    }
}

//! Detects that the plan undoes work which another branch has and this checkout lacks.
//!
//! Being behind is harmless until somebody applies that work. So the state must show it, by holding the object
//! that it added, or the value that it set. If `origin/main` has changed `size = 10` to 25, a plan from 25 to 10 undoes that.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use itertools::Itertools;
use serde_json::Value;

use crate::config::{CheckedOutCode, Definition, Edit, Inputs, Name, words};
use crate::core::{Change, ChangeId, Operation, Plan};
use crate::detect::situation::circumstance::UndoneWork;
use crate::detect::situation::old_code::values::{Values, at, occurrences, only_in, text_of};
use crate::model::{Key, attribute_of};
use crate::record::{Commit, History};

/// This many recent commits are searched for the user's own edits that may not have been applied yet.
const RECENT_COMMITS: usize = 20;

/// What other branches have done to a root, and this checkout lacks.
pub struct Lacking<'a> {
    pub checkout: &'a CheckedOutCode,
    /// The edits that this checkout lacks, newest first.
    pub edits: &'a [Edit],
}

/// A sign that a change undoes an edit. The history still has to confirm it.
struct Suspicion {
    /// The edit's index in `Lacking::edits`.
    edit: usize,
    /// The values of the changed attribute, or `None` for a deletion.
    values: Option<Rc<Values>>,
    inputs: Rc<Inputs>,
    evidence: StaleEvidence,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum StaleEvidence {
    /// The state holds what the edit wrote.
    Stored,
    /// The value is computed from what the edit changed. That counts if nothing else could have changed it.
    Computed,
    /// The edit changed the version of the object's module. That too counts only if nothing else explains the change.
    Release,
}

impl Lacking<'_> {
    pub fn undone_by(&self, plan: &Plan, history: &dyn History) -> BTreeMap<ChangeId, UndoneWork> {
        let drifted: BTreeSet<(&str, &str)> = plan
            .drift
            .iter()
            .flat_map(|drift| drift.changed_attributes().map(|name| (drift.name.as_str(), name)))
            .collect();
        let mut undone = BTreeMap::new();
        for (id, change) in plan.changed() {
            let confirmed = |suspicion: &Suspicion| {
                let attribute = suspicion.values.as_ref().map(|values| values.path[0].clone());
                let has_drifted = attribute
                    .as_ref()
                    .is_some_and(|name| drifted.contains(&(change.name.as_str(), name)));
                let commit = self
                    .confirm(suspicion, change, history)
                    .filter(|_| suspicion.evidence == StaleEvidence::Stored || !has_drifted)?;
                Some(UndoneWork {
                    commit,
                    attribute,
                    is_a_removal: false,
                })
            };
            undone.extend(
                self.suspicions(change)
                    .iter()
                    .find_map(confirmed)
                    .map(|work| (id, work)),
            );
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
        for commits in [0, 1, usize::MAX] {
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
        let mut found = Vec::new();
        if self.edits.is_empty() || change.deposed.is_some() {
            return found;
        }
        let (address, checkout) = (&change.address, self.checkout);
        let releases = checkout.releases_of(address);
        let mut look =
            |values: Option<Rc<Values>>, inputs: Inputs, judge: &dyn Fn(&Edit, &Inputs) -> Option<StaleEvidence>| {
                let inputs = Rc::new(inputs);
                for (index, edit) in self.edits.iter().enumerate() {
                    let is_a_release =
                        releases.contains(&edit.name) && edit.from.is_some() && edit.from.as_ref() == self.here(edit);
                    let evidence = if is_a_release {
                        Some(StaleEvidence::Release)
                    } else {
                        judge(edit, &inputs)
                    };
                    let evidence =
                        evidence.filter(|&evidence| evidence == StaleEvidence::Stored || !inputs.has_outside_source);
                    found.extend(evidence.map(|evidence| Suspicion {
                        edit: index,
                        values: values.clone(),
                        inputs: inputs.clone(),
                        evidence,
                    }));
                }
            };
        match (change.operation, checkout.missing_block(address)) {
            (Operation::Delete, Some(block)) => look(None, Inputs::default(), &|edit, _| {
                (edit.name == block && edit.to.is_some()).then_some(StaleEvidence::Stored)
            }),
            (Operation::Delete, None) => look(None, checkout.inputs_of_keys(address), &|edit, inputs| {
                inputs
                    .include(&edit.name)
                    .then(|| self.adds_the_instance(edit, change))?
            }),
            _ => {
                let forcing = change.replace_paths.iter().map(|path| attribute_of(path));
                let paths = change
                    .changed_attributes()
                    .chain(forcing)
                    .unique()
                    .map(|attribute| vec![attribute.to_owned()]);
                for values in paths.flat_map(|path| self.changed_parts(change, path)).map(Rc::new) {
                    look(
                        Some(values.clone()),
                        checkout.inputs_of(address, &values.path),
                        &|edit, inputs| inputs.include(&edit.name).then(|| self.sets_the_value(edit, &values))?,
                    );
                }
            }
        }
        found.sort_by_key(|suspicion| suspicion.evidence);
        found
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

    fn sets_the_value(&self, edit: &Edit, values: &Values) -> Option<StaleEvidence> {
        let (theirs, ours) = (edit.to.as_ref(), self.here(edit));
        if values.go(theirs, ours) && values.held(&only_in(theirs, edit.from.as_ref())) {
            return Some(StaleEvidence::Stored);
        }
        // If this checkout's words show in the value, theirs would too.
        let (only_theirs, only_ours) = (only_in(theirs, ours), only_in(ours, theirs));
        let is_computed = if only_ours.is_empty() {
            only_theirs.is_empty()
        } else {
            !only_ours.iter().any(|word| occurrences(word, &values.after) > 0)
        };
        (is_computed && edit.from.as_ref() == ours).then_some(StaleEvidence::Computed)
    }

    fn adds_the_instance(&self, edit: &Edit, change: &Change) -> Option<StaleEvidence> {
        let gives = |definition: Option<&Definition>, key: &Key| match (definition, key) {
            (None, _) => false,
            (Some(definition), Key::Index(index)) => match &definition.words[..] {
                [number] if number.parse::<u64>().is_ok() => number.parse::<u64>().is_ok_and(|count| count > *index),
                // The definition is not a number, so take it for a list whose items `count` goes through.
                all => {
                    let stored = text_of(&change.before);
                    all.len() > *index as usize
                        && only_in(Some(definition), self.here(edit))
                            .iter()
                            .any(|word| word.len() > 2 && occurrences(word, &stored) > 0)
                }
            },
            (Some(definition), Key::Name(key)) => {
                edit.name[1..].contains(key)
                    || definition.keys.contains(key)
                    || words(key).iter().all(|word| definition.words.contains(word))
            }
        };
        let is_new =
            |key: &Key| gives(edit.to.as_ref(), key) && !gives(edit.from.as_ref(), key) && !gives(self.here(edit), key);
        if change.address.keys().flatten().any(is_new) {
            return Some(StaleEvidence::Stored);
        }
        // A key that is written out would have matched above. What is left is a computed key, as from a boolean switch.
        let is_written_out = change.address.keys().flatten().any(|key| matches!(key, Key::Name(_)))
            && !only_in(edit.to.as_ref(), self.here(edit))
                .iter()
                .all(|word| ["true", "false"].contains(word));
        (!is_written_out && edit.from.as_ref() == self.here(edit)).then_some(StaleEvidence::Computed)
    }

    fn confirm(&self, suspicion: &Suspicion, change: &Change, history: &dyn History) -> Option<Commit> {
        let edit = &self.edits[suspicion.edit];
        // The branch may have gone on to the very value that is here, or to one that came here by a squash.
        let mut versions = vec![&edit.to];
        for later in self.edits[..suspicion.edit]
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
        let standing = history.standing(&edit.commit)?;
        let explains_it = |own: &Edit| match &suspicion.values {
            _ if own.name == edit.name => versions.contains(&&own.to) || versions.contains(&&own.from),
            Some(values) => suspicion.inputs.include(&own.name) && values.go(own.from.as_ref(), own.to.as_ref()),
            None => false,
        };
        // An edit that only removes words leaves none to find. It counts as unapplied if the state
        // has an older value of ours.
        let holds_an_older_value = |values: &Values| {
            let is_stored = |own: &Edit| {
                !only_in(own.from.as_ref(), self.here(edit)).is_empty() && values.go(own.from.as_ref(), self.here(edit))
            };
            Some(
                history
                    .latest(RECENT_COMMITS)?
                    .0
                    .iter()
                    .any(|own| own.name == edit.name && is_stored(own)),
            )
        };
        let holds = match suspicion.evidence {
            StaleEvidence::Stored => match &suspicion.values {
                Some(values) if only_in(edit.to.as_ref(), self.here(edit)).is_empty() => !holds_an_older_value(values)?,
                _ => true,
            },
            StaleEvidence::Computed => !self.may_be_own_work(suspicion, change, history)?,
            StaleEvidence::Release => standing.is_merged && !self.may_be_own_work(suspicion, change, history)?,
        };
        (holds && !standing.own_edits.iter().any(explains_it)).then(|| standing.commit.clone())
    }

    /// True if this checkout has lately edited what the value is made from, since the object's block was written.
    fn may_be_own_work(&self, suspicion: &Suspicion, change: &Change, history: &dyn History) -> Option<bool> {
        let (edits, _) = history.latest(RECENT_COMMITS)?;
        let names: Vec<Name> = self.checkout.blocks(&change.address).map(|(_, name)| name).collect();
        let birth = edits
            .iter()
            .find(|own| own.to.is_some() && names.contains(&own.name))
            .map(|own| &own.commit);
        let (releases, mut since) = (
            self.checkout.releases_of(&change.address),
            edits.iter().take_while(|own| Some(&own.commit) != birth),
        );
        Some(
            birth.is_some_and(String::is_empty)
                || since.any(|own| {
                    suspicion.inputs.include(&own.name) || releases.contains(&own.name) || names.contains(&own.name)
                }),
        )
    }

    fn here(&self, edit: &Edit) -> Option<&Definition> {
        self.checkout.definitions.0.get(&edit.name)
    }
}

//! Finds the resources that depend on each changed definition (a block, an argument, a local and the like). From those,
//! a later run can tell how much of the code an apply has really applied.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use itertools::Itertools;

use crate::config::{CheckedOutCode, Name};
use crate::core::Plan;
use crate::detect::situation::old_code::newer::NewerCode;
use crate::model::Address;
use crate::record::{ABSENT, AppliedCode, CodeChange, PendingCode, hashed_name, resource_mark};

pub struct CodeDifference<'a> {
    pub top: &'a Path,
    pub checkout: &'a CheckedOutCode,
    pub applied: &'a AppliedCode,
    pub here: &'a AppliedCode,
    pub newer: &'a NewerCode,
    /// The module directories and files that could not be read in full. A definition that seems to be missing from one
    /// of them may still exist.
    pub unread: &'a BTreeSet<String>,
}

impl CodeDifference<'_> {
    pub fn pending_in(&self, plan: &Plan) -> PendingCode {
        let keys = self.here.versions.keys().chain(self.applied.versions.keys()).unique();
        let differing: BTreeSet<Name> = keys
            .filter(|key| self.here.digest_of(key) != self.applied.digest_of(key))
            .map(|key| key.split('.').map(str::to_owned).collect())
            .collect();
        let changing = self.resources_by_definition(&differing, plan.touched());
        let outside_the_targets = self.resources_by_definition(&differing, plan.unlisted().iter());
        let unread: BTreeSet<Name> = self
            .unread
            .iter()
            .map(|place| hashed_name(self.top, std::slice::from_ref(place)))
            .collect();

        let mut pending = PendingCode {
            checkout: AppliedCode {
                versions: BTreeMap::new(),
                ..self.here.clone()
            },
            ..PendingCode::default()
        };
        for name in &differing {
            let key = name.join(".");
            let digest = self.here.digest_of(&key).to_owned();
            let is_undone = self.newer.undoes(name);
            let was_earlier = self
                .applied
                .versions
                .get(&key)
                .is_some_and(|version| version.earlier.contains(&digest));
            let sets_back = is_undone || was_earlier || digest == ABSENT;
            let is_shown = match changing.get(name) {
                Some(_) => !sets_back || !outside_the_targets.contains_key(name),
                // A changed definition that changes no object counts as applied, unless `-target` leaves out a resource
                // that uses it, or it undoes others' work, whose effects we may not see.
                None => !is_undone && !outside_the_targets.contains_key(name),
            };
            if is_shown && !(digest == ABSENT && unread.contains(&name[..1])) {
                let resources = changing.get(name).cloned().unwrap_or_default();
                pending.changes.insert(
                    key,
                    CodeChange {
                        digest,
                        resources,
                        sets_back,
                    },
                );
            } else {
                pending.is_incomplete = true;
            }
        }
        pending
    }

    fn resources_by_definition<'n, 'a>(
        &self,
        names: &'n BTreeSet<Name>,
        objects: impl Iterator<Item = &'a Address>,
    ) -> BTreeMap<&'n Name, BTreeSet<String>> {
        let mut found = BTreeMap::<&Name, BTreeSet<String>>::new();
        for address in objects
            .unique_by(|address| address.resource())
            .filter(|_| !names.is_empty())
        {
            let inputs = self
                .checkout
                .inputs_of_the_resource(address)
                .renamed(|name| hashed_name(self.top, name));
            for name in inputs.among(names) {
                found.entry(name).or_default().insert(resource_mark(address));
            }
        }
        found
    }
}

//! A plan, as Terraform gave it. What tfguard finds out besides is in `RunFacts`.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use index_vec::IndexVec;
use serde::Serialize;
use serde_json::Value;

use crate::core::change_id::ChangeId;
use crate::core::effect::Effect;
use crate::core::unread::UnreadPlan;
use crate::model::{Address, Config, Copies, Refactorings, Secrets, Step, TypeKnowledge, ValuePath, value};

#[derive(Debug, Default)]
pub struct Plan {
    /// Every change except the no-ops.
    pub changes: IndexVec<ChangeId, Change>,
    /// The no-ops in the same resource or module as a change. They are kept to diagnose a shift of `count` indexes.
    pub neighbours: Vec<Change>,
    /// True if the plan was made before there was any state.
    pub has_no_state: bool,
    /// How many managed objects the plan lists that are already in the state. Unlike `held`, this leaves out the
    /// objects that `-target` excludes.
    pub stored: usize,
    /// The address of each managed object that is in the state after the refresh, even if `-target` leaves it out.
    pub held: Vec<Box<str>>,
    /// What the refresh found changed outside Terraform.
    pub drift: Vec<Change>,
    /// The managed objects that the refresh no longer found.
    pub vanished: Vec<Change>,
    /// How many objects the refresh found, not counting disposable ones.
    pub found: usize,
    pub unchanged: Vec<Unchanged>,
    /// What data sources such as `aws_caller_identity` have read.
    pub caller_identities: Vec<Change>,
    /// What each data source has read for this plan. `earlier_lookups` is what each read for the last apply, which plan
    /// JSON does not hold.
    pub lookups: Vec<Unchanged>,
    pub earlier_lookups: Option<BTreeMap<Address, Value>>,
    /// Pending moves, as (stored address, planned address).
    pub pending_moves: Vec<(Address, Address)>,
    /// For each changing object, the resources it depends on, directly or not. For a provider's action, the resources
    /// that trigger it.
    pub dependencies: HashMap<String, Vec<String>>,
    pub variables: BTreeMap<String, Value>,
    /// Root outputs as the state held them before the plan.
    pub stored_outputs: BTreeMap<String, Value>,
    pub removed_outputs: Vec<String>,
    /// The new value of each root output that gets one, as far as it is known.
    pub changed_outputs: BTreeMap<String, Value>,
    pub config: Config,
    pub secrets: Secrets,
    pub reading: Reading,
    /// This is set if Terraform cannot show the plan. A single change then stands for all that the plan does.
    pub unread: Option<UnreadPlan>,
    /// True if the plan was made with `-destroy`, which the plan itself does not record.
    pub is_destroy_requested: bool,
    /// What `-target` named, which only a saved plan records.
    pub targets: Vec<String>,
    /// The objects that the plan imports without changing them.
    pub imports: Vec<Address>,
    /// True if the release that made the plan supports provider actions.
    pub has_actions: bool,
    /// The locked version of each provider, by its name. Plan JSON does not hold them.
    pub provider_versions: BTreeMap<String, String>,
    /// How many of the objects that the refresh found have a `uid`.
    pub found_with_a_uid: usize,
}

/// Where a plan was read from, which decides what an empty field means.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Reading {
    /// The output of `show -json`, in which whatever is empty is really absent.
    #[default]
    Json,
    /// Plan JSON from before Terraform 0.15, which gives no reasons and marks nothing as sensitive.
    EarlyJson,
    /// A remote run's printed plan, which leaves out the configuration and many values.
    Text,
    /// A printed plan whose state was not available, so that vanished objects cannot be found. This happens if the user
    /// may not read the state, since the server then answers that there is none.
    TextWithoutState,
    /// A stand-in for a command such as `state rm`, which has no plan.
    Command,
}

/// The totals as Terraform counts them: a replacement is both an add and a destroy.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    pub import: usize,
    pub add: usize,
    pub change: usize,
    pub destroy: usize,
}

#[derive(Debug, Clone, Default)]
pub struct Change {
    /// The address exactly as Terraform wrote it.
    pub name: String,
    pub address: Address,
    pub deposed: Option<String>,
    pub operation: Operation,
    pub reason: Reason,
    pub importing: bool,
    pub before: Value,
    pub after: Value,
    pub after_unknown: Value,
    pub before_sensitive: Value,
    pub after_sensitive: Value,
    pub replace_paths: Vec<ValuePath>,
    /// In a plan that was read from text, the attributes whose new value could not be made out.
    pub unread: BTreeSet<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Operation {
    NoOp,
    Create,
    Read,
    Update,
    Delete,
    DeleteThenCreate,
    CreateThenDelete,
    /// A replacement under `destroy = false`. The old object leaves the state, but is not deleted.
    CreateAndForget,
    Forget,
    /// A provider's action. Its arguments are in `Change::after`.
    Invoke,
    #[default]
    Unknown,
}

/// An object that the plan leaves as it is. Few are ever looked at, so the values stay unparsed JSON.
#[derive(Debug)]
pub struct Unchanged {
    pub address: Address,
    pub json: Box<str>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub enum Reason {
    #[default]
    Unstated,
    Tainted,
    Requested,
    Triggered,
    DependencyPending,
    Other,
}

impl Plan {
    /// Returns the changes that delete, replace or forget an object, or whose action is unknown.
    pub fn losses(&self) -> impl Iterator<Item = (ChangeId, &Change)> {
        self.changes
            .iter_enumerated()
            .filter(|(_, change)| change.effect().is_some())
    }

    pub fn destroyed(&self) -> impl Iterator<Item = &Change> {
        self.changes
            .iter()
            .filter(|change| change.effect().is_some_and(Effect::destroys))
    }

    pub fn created(&self) -> impl Iterator<Item = &Change> {
        self.changes
            .iter()
            .filter(|change| change.operation == Operation::Create)
    }

    /// Returns the changes to managed objects, leaving out data sources.
    pub fn changed(&self) -> impl Iterator<Item = (ChangeId, &Change)> {
        self.changes
            .iter_enumerated()
            .filter(|(_, change)| change.operation != Operation::Read && !change.address.is_data)
    }

    pub fn changes_of_existing_objects(&self) -> impl Iterator<Item = ChangeId> {
        self.changed()
            .filter(|(_, change)| change.before.is_object())
            .map(|(id, _)| id)
    }

    /// Returns the address of each object that the plan affects, in the cloud or only in the state.
    pub fn touched(&self) -> impl Iterator<Item = &Address> {
        let changes = self.changed().map(|(_, change)| change).chain(&self.vanished);
        changes.map(|change| &change.address).chain(&self.imports)
    }

    /// Returns what the state held of each object that the refresh found changed.
    pub fn values_before_the_refresh(&self) -> HashMap<&Address, &Value> {
        let current = self.drift.iter().filter(|drift| drift.deposed.is_none());
        current.map(|drift| (&drift.address, &drift.before)).collect()
    }

    /// Counts the objects in the plan that already exist and are not disposable. A targeted plan refreshes only the
    /// objects that it lists, so the rest of the state cannot show that the plan looks in the right account.
    pub fn count_listed_objects(&self) -> usize {
        let changed = self
            .changes
            .iter()
            .filter(|change| change.before.is_object())
            .map(|change| &change.address);
        let listed = changed.chain(self.unchanged.iter().map(|object| &object.address));
        listed
            .filter(|address| !address.is_data && !address.knowledge().is_disposable())
            .count()
    }

    /// Returns the objects of the state that the plan does not list, since its targets leave them out.
    pub fn unlisted(&self) -> Vec<Address> {
        if self.stored >= self.held.len() {
            return Vec::new();
        }
        let listed: HashSet<&Address> = self
            .touched()
            .chain(self.unchanged.iter().map(|object| &object.address))
            .collect();
        let held = self.held.iter().filter_map(|name| Address::parse(name));
        held.filter(|address| !listed.contains(address)).collect()
    }

    pub fn counts(&self) -> Counts {
        let count = |is_one: fn(&Change) -> bool| self.changed().filter(|(_, change)| is_one(change)).count();
        Counts {
            import: self.imports.len() + count(|change| change.importing),
            add: count(|change| change.operation == Operation::Create || change.is_replaced()),
            change: count(|change| change.operation == Operation::Update),
            destroy: count(|change| change.is_destroyed() && change.operation != Operation::CreateAndForget),
        }
    }

    /// Fails if the plan is unreadable. Call it where the plan's values are needed, and consent cannot replace them.
    pub fn ensure_read(&self) -> anyhow::Result<()> {
        self.unread.as_ref().map_or(Ok(()), |unread| {
            Err(anyhow::anyhow!("the plan cannot be read: {}", unread.why))
        })
    }

    pub fn is_from_text(&self) -> bool {
        matches!(self.reading, Reading::Text | Reading::TextWithoutState)
    }

    /// Returns true if the old and new values at `path` must stay out of reports.
    pub fn hides(&self, change: &Change, path: &[Step]) -> bool {
        self.holds_a_secret(change, path, Copies::Encoded)
    }

    /// True if Terraform marks the value as sensitive, or the value holds a copy of a sensitive one. Releases before
    /// 0.15 mark nothing, so in their plans every value counts as secret.
    pub fn holds_a_secret(&self, change: &Change, path: &[Step], copies: Copies) -> bool {
        self.marks_as_secret(change, path)
            || self.secrets.appear_in_either(
                [value::at(&change.before, path), value::at(&change.after, path)],
                copies,
            )
    }

    pub fn marks_as_secret(&self, change: &Change, path: &[Step]) -> bool {
        self.lacks_marks(change) || change.is_sensitive_at(path)
    }

    pub fn lacks_marks(&self, change: &Change) -> bool {
        self.reading == Reading::EarlyJson && change.before_sensitive.is_null()
    }

    /// Returns the word by which a report calls this plan.
    pub fn noun(&self) -> &'static str {
        if self.reading == Reading::Command {
            "command"
        } else {
            "plan"
        }
    }

    /// Maps the planned address of each moving object to its address in the state.
    pub fn stored_addresses(&self) -> HashMap<&Address, &Address> {
        self.pending_moves
            .iter()
            .map(|(stored, planned)| (planned, stored))
            .collect()
    }

    pub fn moves(&self) -> Moves<'_> {
        Moves {
            blocks: &self.config.refactorings,
            stored: self.stored_addresses(),
        }
    }
}

/// Looks up the former addresses of a plan's objects.
pub struct Moves<'a> {
    blocks: &'a Refactorings,
    stored: HashMap<&'a Address, &'a Address>,
}

impl Moves<'_> {
    /// Returns the addresses that `moved` blocks have taken an object from, or are about to.
    pub fn former_addresses(&self, address: &Address) -> Vec<Address> {
        let mut former = self.blocks.former_addresses(address);
        former.extend(self.stored.get(address).copied().cloned());
        former
    }
}

impl Change {
    pub fn knowledge(&self) -> TypeKnowledge<'_> {
        self.address.knowledge().with_values(&self.before)
    }
    pub fn effect(&self) -> Option<Effect> {
        match self.operation {
            Operation::NoOp | Operation::Create | Operation::Read | Operation::Update | Operation::Invoke => None,
            Operation::Delete => Some(Effect::Delete),
            Operation::DeleteThenCreate | Operation::CreateThenDelete | Operation::CreateAndForget => {
                Some(Effect::Replace)
            }
            Operation::Forget => Some(Effect::Forget),
            Operation::Unknown => Some(Effect::UnknownAction),
        }
    }

    pub fn is_replaced(&self) -> bool {
        self.effect() == Some(Effect::Replace)
    }

    pub fn is_destroyed(&self) -> bool {
        matches!(self.effect(), Some(Effect::Delete | Effect::Replace))
    }

    /// The top-level attributes that an update or a replacement gives another value, as far as that is known.
    pub fn changed_attributes(&self) -> impl Iterator<Item = &str> {
        let planned = self
            .after
            .as_object()
            .filter(|_| self.before.is_object())
            .into_iter()
            .flatten();
        let differs = |(name, value): &(&String, &Value)| {
            self.after_unknown[name] != true
                && self.before[name] != **value
                && !(value.is_null() && value::is_unset(&self.before[name]))
        };
        planned.filter(differs).map(|(name, _)| name.as_str())
    }

    pub fn is_sensitive_at(&self, path: &[Step]) -> bool {
        value::is_marked(&self.before_sensitive, path) || value::is_marked(&self.after_sensitive, path)
    }

    /// Returns true if the whole value is sensitive, and so its keys are too.
    pub fn is_wholly_sensitive_at(&self, path: &[Step]) -> bool {
        value::is_wholly_marked(&self.before_sensitive, path) || value::is_wholly_marked(&self.after_sensitive, path)
    }

    pub fn is_unknown_at(&self, path: &[Step]) -> bool {
        value::is_marked(&self.after_unknown, path)
    }

    /// The address, with the deposed key where there is one.
    pub fn label(&self) -> String {
        match &self.deposed {
            Some(key) => format!("{} (deposed {key})", self.name),
            None => self.name.clone(),
        }
    }
}

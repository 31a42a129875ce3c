//! Detects a lost state: the plan creates objects that the state once held, though no apply has removed them.

use crate::core::Plan;
use crate::detect::situation::circumstance::{Circumstance, LostState};
use crate::model::{Address, Key};
use crate::platform::Store;
use crate::record::{Memory, Mishap, object_mark, witness};
use crate::terraform::{Host, State, Versions, Workdir};

/// Checks whether the state is lost. The caller must first bring `memory` up to date with the state that the plan was
/// made from.
pub fn check(host: Host, root: &Workdir, memory: &Memory, plan: &Plan) -> Option<Circumstance> {
    let holdings = memory.record(host, root).holdings();
    let mut created = plan.created().filter(|change| !change.address.is_data);
    let (mishap, objects) = if memory.is_damaged() && plan.stored == 0 && plan.vanished.is_empty() {
        created.next().map(|_| (Mishap::Deleted, None))?
    } else {
        let (mishap, moves) = (holdings.mishap?, plan.moves());
        let was_lost =
            |address: Address| with_and_without_count(address).any(|old| holdings.has_lost(&object_mark(&old, None)));
        created.find(|change| {
            moves
                .former_addresses(&change.address)
                .into_iter()
                .chain([change.address.clone()])
                .any(was_lost)
        })?;
        (mishap, Some(holdings.missing.len()))
    };
    // A copy that is no newer than the state has lost the same objects.
    let may_help = |copy: &State| {
        let is_older = holdings.objects > 0
            && holdings.may_have_lineage(&copy.stamp.lineage)
            && copy.stamp.serial <= holdings.serial;
        !copy.holds_nothing() && !is_older
    };
    let mut backups = host
        .store
        .backups()
        .0
        .into_iter()
        .filter(|backup| root.place().is_that_of(&backup.root));
    // `tfguard restore` does not overwrite a state that holds objects with a backup of another lineage.
    let backup = backups.find(|backup| {
        (holdings.objects == 0 || holdings.may_have_lineage(&backup.lineage))
            && host.store.read_backup(backup).is_ok_and(|state| may_help(&state))
    });
    Some(Circumstance::LostState(LostState {
        mishap,
        objects,
        is_from_the_team: memory.team.record(host).knows_the_state(),
        backup: backup.map(|backup| backup.id.to_string()),
        versions: versions(root, may_help),
    }))
}

/// Returns a sentence if the plan builds from nothing, and tfguard cannot look up whether it has seen that state
/// before.
pub fn why_unchecked(store: &Store, plan: &Plan) -> Option<String> {
    plan.created().next().filter(|_| plan.stored == 0)?;
    let error = std::fs::read_dir(&store.home)
        .err()
        .filter(|error| error.kind() != std::io::ErrorKind::NotFound)?;
    Some(format!(
        "it was not checked whether this state is lost, because {} cannot be read: {error}",
        store.home.display()
    ))
}

/// Returns the address, and each form that it had if the resource or a module has just gained or lost `count`. For
/// `a.b[0]`, that adds `a.b`.
fn with_and_without_count(address: Address) -> impl Iterator<Item = Address> {
    let toggled = |level| {
        let mut other = address.clone();
        let key = other.keys_mut().nth(level)?;
        *key = match key {
            None => Some(Key::Index(0)),
            Some(Key::Index(0)) => None,
            Some(_) => return None,
        };
        Some(other)
    };
    let others: Vec<Address> = (0..address.keys().count()).filter_map(toggled).collect();
    others.into_iter().chain([address])
}

fn versions(root: &Workdir, may_help: impl Fn(&State) -> bool) -> Versions {
    let Some(file) = &root.local_state else {
        return root
            .backend
            .as_ref()
            .map(|backend| backend.versions(&root.workspace))
            .unwrap_or_default();
    };
    let before = witness::terraforms_copy(file);
    let holds_objects = std::fs::read(&before)
        .is_ok_and(|bytes| State::parse(bytes).is_ok_and(|state| state.as_ref().is_some_and(may_help)));
    if holds_objects {
        Versions::File(before.display().to_string())
    } else {
        Versions::None
    }
}

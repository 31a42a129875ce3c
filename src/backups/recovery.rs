//! Compares a backup with the current state, and builds the state that results from putting single objects back.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use foldhash::HashMap;

use crate::model::{Address, Failure, carried, value};
use crate::terraform::{Instance, State, StateDocument, entries, forgetting};

const EARLIER: &str = "`tfguard backups` lists earlier ones, and `tfguard diff ID` what each can put back";

/// What has become of the object at an address.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StateDifference {
    Gone,
    /// Another object is at its address.
    Replaced,
    /// Names the attributes that differ. An object that was replaced under the same id looks the same.
    Changed(Vec<String>),
    MovedTo(Address),
    New,
}

/// Returns what has become of each managed object, worst first. Unchanged objects are left out.
pub fn differences(then: &StateDocument, now: &StateDocument) -> Result<Vec<(StateDifference, Address)>> {
    let (old, mut new) = (current_objects(then)?, current_objects(now)?);
    let (mut found, mut left) = (Vec::new(), Vec::new());
    for (address, object) in &old {
        match new
            .get(address)
            .filter(|there| there.fingerprint() == object.fingerprint())
        {
            Some(there) => {
                let names = differing_attributes(object, there);
                found.extend((!names.is_empty()).then(|| (StateDifference::Changed(names), address.clone())));
                new.remove(address);
            }
            None => left.push(object),
        }
    }
    let identity = |object: &Instance| (object.address.resource_type.clone(), object.fingerprint());
    let mut arrivals: HashMap<_, Vec<Address>> = HashMap::default();
    for object in new.values().rev() {
        arrivals
            .entry(identity(object))
            .or_default()
            .push(object.address.clone());
    }
    let mut lost = Vec::new();
    for object in left {
        match arrivals.get_mut(&identity(object)).and_then(Vec::pop) {
            Some(to) => {
                new.remove(&to);
                found.push((StateDifference::MovedTo(to), object.address.clone()));
            }
            None => lost.push(object),
        }
    }
    for object in lost {
        let difference = match new.remove(&object.address) {
            Some(_) => StateDifference::Replaced,
            None => StateDifference::Gone,
        };
        found.push((difference, object.address.clone()));
    }
    found.extend(new.into_keys().map(|address| (StateDifference::New, address)));
    found.sort_by_key(|(difference, address)| (difference.rank(), address.clone()));
    Ok(found)
}

/// Returns the current state with the backup's objects under `wanted` put back, and the addresses of those objects.
pub fn put_back(backup: &State, current: Option<&State>, wanted: &[String]) -> Result<(State, Vec<String>)> {
    let mut source = backup.document()?;
    let mut state = current.map_or_else(|| Ok(StateDocument::empty(&backup.stamp.lineage)), State::document)?;
    let addresses = chosen(&source, wanted)?;
    let mut differing = differences(&source, &state)?;
    differing.retain(|(_, address)| addresses.contains(address));
    ensure!(
        !differing.is_empty(),
        Failure::new(format!("this backup has {} just as it is now", wanted.join(", "))).hint(EARLIER)
    );
    for (difference, from) in differing {
        if let StateDifference::MovedTo(to) = difference
            && !addresses.contains(&to)
        {
            bail!(
                Failure::new(format!(
                    "{from} is still tracked, as {to}, and one object must not have two addresses"
                ))
                .hint("move it back with `state mv`")
            );
        }
    }
    let occupied = state.addresses()?;
    entries::take_out(
        &mut state,
        addresses.iter().filter(|address| occupied.contains(address)),
    )?;
    let mut taken = entries::take_out(&mut source, &addresses)?;
    entries::put_in(
        &mut state,
        addresses
            .iter()
            .filter_map(|address| Some((address, taken.remove(address)?))),
    )?;
    Ok((
        State::from_document(&state)?,
        addresses.iter().map(Address::to_string).collect(),
    ))
}

fn chosen(backup: &StateDocument, wanted: &[String]) -> Result<BTreeSet<Address>> {
    let (stored, mut chosen) = (backup.addresses()?, BTreeSet::new());
    for text in wanted {
        let target = forgetting::target(text)?;
        let under: Vec<&Address> = stored
            .iter()
            .filter(|address| carried(address, &target, &target).is_some())
            .collect();
        ensure!(
            !under.is_empty(),
            Failure::new(format!("this backup does not hold {text}")).hint(EARLIER)
        );
        chosen.extend(under.into_iter().cloned());
    }
    Ok(chosen)
}

impl StateDifference {
    fn rank(&self) -> u8 {
        match self {
            Self::Gone => 0,
            Self::Replaced => 1,
            Self::Changed(_) => 2,
            Self::MovedTo(_) => 3,
            Self::New => 4,
        }
    }
}

fn current_objects(state: &StateDocument) -> Result<BTreeMap<Address, Instance<'_>>> {
    let all = state.instances()?.into_iter();
    let current = all.filter(|instance| !instance.address.is_data && instance.deposed.is_none());
    Ok(current.map(|instance| (instance.address.clone(), instance)).collect())
}

/// Returns the attributes that differ. A missing value and an empty one count as equal, because a refresh or a newer
/// provider can turn the first into the second.
fn differing_attributes(old: &Instance, new: &Instance) -> Vec<String> {
    let names = [old, new]
        .map(|object| object.attributes.as_object())
        .into_iter()
        .flatten()
        .flat_map(|fields| fields.keys());
    let differs = |name: &&String| {
        let (before, after) = (&old.attributes[*name], &new.attributes[*name]);
        before != after && !(value::is_unset(before) && value::is_unset(after))
    };
    names
        .filter(differs)
        .cloned()
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

/// What a restore would overwrite.
pub enum Overwrite {
    Nothing,
    Damaged,
    Encrypted,
    Objects {
        returning: Vec<String>,
        changed: Vec<String>,
        untracked: Vec<String>,
    },
}

pub fn overwrite(current: Option<&State>, wanted: &State) -> Result<Overwrite> {
    let Some(current) = current else {
        return Ok(Overwrite::Nothing);
    };
    if current.is_encrypted() {
        return Ok(Overwrite::Encrypted);
    }
    let untracked = current.missing_from(wanted)?;
    let listed: BTreeSet<&String> = untracked.iter().collect();
    // A `random_password` has the same id as the one that it replaced, so `missing_from` does not find it. Such
    // replaced objects are listed as `changed`.
    let replaced = differences(&current.document()?, &wanted.document()?)?
        .into_iter()
        .filter(|(difference, _)| *difference == StateDifference::Replaced);
    let changed = replaced
        .map(|(_, address)| address.to_string())
        .filter(|name| !listed.contains(name))
        .collect();
    Ok(Overwrite::Objects {
        returning: wanted.missing_from(current)?,
        changed,
        untracked,
    })
}

//! A state reduced to hashes: a *mark* for each object's address, and a *fingerprint* for its values.

use anyhow::Result;
use foldhash::HashMap;
use jiff::Timestamp;

use crate::model::{Address, sha256_hex};
use crate::terraform::{Instance, StateDocument, StateStamp};

const MARK_DIGITS: usize = 10;
const FINGERPRINT_DIGITS: usize = 4;
const LINEAGE_DIGITS: usize = 16;

#[derive(Default)]
pub struct Contents<'a> {
    /// The lineage is empty where there is no state.
    pub stamp: StateStamp,
    /// True if there is no state, and it is certain that Terraform has never written one.
    pub was_never_written: bool,
    /// When Terraform last changed the state. This is known only for a local state, from its `.backup` file.
    pub last_changed: Option<Timestamp>,
    objects: HashMap<String, Instance<'a>>,
}

impl<'a> Contents<'a> {
    pub fn of(stamp: StateStamp, document: &'a StateDocument) -> Result<Self> {
        let managed = document
            .instances()?
            .into_iter()
            .filter(|object| !object.address.is_data);
        let objects = managed.map(|object| (object_mark(&object.address, object.deposed), object));
        Ok(Self {
            stamp,
            objects: objects.collect(),
            ..Self::default()
        })
    }

    /// True if there is no state. Some backends write an empty one with serial 0 when they find none, which counts too.
    pub fn is_missing(&self) -> bool {
        self.stamp.is_of_no_state() && self.objects.is_empty()
    }

    pub fn count(&self) -> usize {
        self.objects.len()
    }

    pub fn marks(&self) -> impl Iterator<Item = &String> {
        self.objects.keys()
    }

    pub fn get(&self, mark: &str) -> Option<&Instance<'a>> {
        self.objects.get(mark)
    }

    pub fn deposed_marks(&self) -> impl Iterator<Item = String> {
        let deposed = self.objects.values().filter(|object| object.deposed.is_some());
        deposed.map(|object| object_mark(&object.address, None))
    }

    /// Returns a hash that changes when the object does. It is salted with the lineage, which is never published, so
    /// that nobody who cannot read the state can test guessed values against it.
    pub fn fingerprint(&self, mark: &str) -> Option<String> {
        let object = self.objects.get(mark)?;
        let described = format!("{} {} {}", self.stamp.lineage, object.is_tainted, object.attributes);
        Some(sha256_hex(described)[..FINGERPRINT_DIGITS].to_owned())
    }
}

pub fn object_mark(address: &Address, deposed: Option<&str>) -> String {
    sha256_hex(format!("{address} {}", deposed.unwrap_or_default()))[..MARK_DIGITS].to_owned()
}

pub fn resource_mark(address: &Address) -> String {
    sha256_hex(address.resource())[..MARK_DIGITS].to_owned()
}

pub fn hash_lineage(lineage: &str) -> String {
    sha256_hex(format!("lineage {lineage}"))[..LINEAGE_DIGITS].to_owned()
}

//! A state as memory sees it: a short hash for each address, and another for each object's values.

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
    /// There is no state, and it is certain that Terraform has never written one.
    pub was_never_written: bool,
    /// When Terraform last changed it, where that is known apart from its serial.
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

    /// Some backends write an empty state with serial 0 where they find none.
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

    /// It changes when the object does. The lineage goes into it and is never published, so that nobody who cannot read
    /// the state can try values against it.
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

//! The bytes of a state, after a check that they really are a state.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::core::Change;
use crate::model::{Address, Failure, sha256_hex};
use crate::terraform::state::state_document::{Instance, StateDocument};

#[derive(Debug, Clone)]
pub struct State {
    pub bytes: Vec<u8>,
    pub stamp: StateStamp,
    /// A hash of the lineage, the serial and the objects. It leaves out the other fields, which can differ between two
    /// runs of `state pull` on the same state.
    pub digest: String,
}

/// Identifies one version of a state, such as the version that a plan was made from.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct StateStamp {
    pub lineage: String,
    pub serial: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct StoredObject {
    pub address: Address,
    pub deposed: Option<String>,
    /// The object's id, which is empty if its type has none.
    pub id: String,
}

#[derive(Deserialize)]
struct Header<'a> {
    serial: u64,
    lineage: String,
    #[serde(borrow, alias = "modules", alias = "encrypted_data")]
    resources: Option<&'a RawValue>,
}

impl StateStamp {
    pub fn is_of_no_state(&self) -> bool {
        self.lineage.is_empty() || self.serial == 0
    }
}

impl State {
    /// Returns `None` if there is no state. In that case `state pull` prints nothing for a local backend, and a state
    /// with an empty lineage for a remote backend.
    pub fn parse(bytes: Vec<u8>) -> Result<Option<Self>> {
        if bytes.trim_ascii().is_empty() {
            return Ok(None);
        }
        let header: Header = serde_json::from_slice(&bytes).map_err(|error| {
            anyhow!(
                "this is not a state (at line {}, column {})",
                error.line(),
                error.column()
            )
        })?;
        if header.lineage.is_empty() {
            return Ok(None);
        }
        let objects = header
            .resources
            .context("this is not a state: it has no resources")?
            .get();
        let digest = sha256_hex(format!("{} {} {objects}", header.lineage, header.serial));
        let stamp = StateStamp {
            lineage: header.lineage,
            serial: header.serial,
        };
        Ok(Some(Self { bytes, stamp, digest }))
    }

    pub fn from_document(document: &StateDocument) -> Result<Self> {
        Self::parse(serde_json::to_vec_pretty(document.as_json())?)?.context("the state has no lineage")
    }

    pub fn document(&self) -> Result<StateDocument> {
        StateDocument::parse(&self.bytes)
    }

    /// Fails if this is not the state that a plan with this `stamp` was made from. Encrypted and remote plans have no
    /// stamp, and so always pass.
    pub fn check_planned_on(&self, stamp: Option<&StateStamp>) -> Result<()> {
        let Some(planned) = stamp.filter(|planned| **planned != self.stamp) else {
            return Ok(());
        };
        ensure!(
            planned.lineage == self.stamp.lineage,
            Failure::new("the plan was made from another state than the one here").hint("plan again")
        );
        bail!(
            Failure::new(format!(
                "the saved plan is stale: the state went from serial {} to {} since it was made",
                planned.serial, self.stamp.serial
            ))
            .hint("plan again")
        )
    }

    pub fn is_encrypted(&self) -> bool {
        self.document().is_ok_and(|document| document.is_encrypted())
    }

    pub fn holds_nothing(&self) -> bool {
        self.document().is_ok_and(|document| document.holds_nothing())
    }

    /// Returns a copy with this serial. An encrypted state is returned unchanged, because its serial is repeated inside
    /// the ciphertext.
    pub fn with_serial(&self, serial: u64) -> Result<Self> {
        let mut document = self.document()?;
        if document.is_encrypted() {
            return Ok(self.clone());
        }
        document.set_serial(serial);
        Self::from_document(&document)
    }

    pub fn with_lineage(&self, lineage: &str) -> Result<Self> {
        let mut document = self.document()?;
        document.set_lineage(lineage);
        Self::from_document(&document)
    }

    /// Returns each managed object as a plan that deletes it would show it.
    pub fn as_deletions(&self) -> Result<Vec<Change>> {
        let document = self.document()?;
        let managed = document
            .instances()?
            .into_iter()
            .filter(|instance| !instance.address.is_data);
        Ok(managed.map(Instance::into_deletion).collect())
    }

    /// Returns each managed object.
    pub fn objects(&self) -> Result<BTreeSet<StoredObject>> {
        let document = self.document()?;
        let managed = document
            .instances()?
            .into_iter()
            .filter(|instance| !instance.address.is_data);
        let object = |instance: Instance| StoredObject {
            id: instance.address.knowledge().id_of(instance.attributes).to_owned(),
            deposed: instance.deposed.map(str::to_owned),
            address: instance.address,
        };
        Ok(managed.map(object).collect())
    }

    /// True if both states hold the same objects and attributes. Their bytes may differ, as Terraform reformats a
    /// state.
    pub fn has_the_objects_of(&self, other: &Self) -> bool {
        let contents = |state: &Self| -> Result<(BTreeSet<StoredObject>, BTreeSet<String>)> {
            let document = state.document()?;
            let digests = document
                .instances()?
                .into_iter()
                .map(|instance| sha256_hex(instance.attributes.to_string()));
            Ok((state.objects()?, digests.collect()))
        };
        matches!((contents(self), contents(other)), (Ok(ours), Ok(theirs)) if ours == theirs)
    }

    /// Returns the addresses of this state's objects that `other` does not hold. An object that `other` holds at
    /// another address, with the same type and id, has only moved and is not listed.
    pub fn missing_from(&self, other: &Self) -> Result<Vec<String>> {
        let (ours, theirs) = (self.objects()?, other.objects()?);
        let mut elsewhere: HashMap<(&str, &str), usize> = HashMap::new();
        for object in theirs.difference(&ours).filter(|object| !object.id.is_empty()) {
            *elsewhere
                .entry((&object.address.resource_type, &object.id))
                .or_default() += 1;
        }
        let mut missing = Vec::new();
        for object in ours.difference(&theirs) {
            match elsewhere.get_mut(&(&*object.address.resource_type, &*object.id)) {
                Some(count) if *count > 0 => *count -= 1,
                _ => missing.push(object.address.to_string()),
            }
        }
        Ok(missing)
    }
}

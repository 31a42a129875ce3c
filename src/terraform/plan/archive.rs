//! Reads a saved plan, which is a zip file with the planned changes, two copies of the state, and the configuration.

use std::io::{Cursor, Read};

use anyhow::{Context as _, Result};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use prost::Message;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::config::{ModuleRecord, SourceFile};
use crate::core::{Outlined, OutlinedAction};
use crate::model::{Address, Failure, sha256_hex};
use crate::platform::{limit, text};
use crate::terraform::plan::bookmark::is_bookmark;
use crate::terraform::plan::plan_message::{
    CREATE, DELETE, DESTROY_MODE, FORMAT, NO_OP, PlanMessage, READ, REFRESH_MODE, REPLACE, ResourceChange, UPDATE,
};
use crate::terraform::relay::TypesInUse;
use crate::terraform::state::StateDocument;

pub const ERRORED: &str =
    "this plan ended in an error, so it is incomplete and cannot be judged; fix the error and plan again";

pub struct Archive<'a> {
    zip: ZipArchive<Cursor<&'a [u8]>>,
}

#[derive(Debug, Clone)]
pub struct Summary {
    pub version: String,
    pub workspace: Option<String>,
    pub errored: bool,
    pub is_destroy: bool,
    pub is_refresh_only: bool,
    /// True if the plan creates or updates an object. Deletions and replacements are in `deletes`.
    pub changes_objects: bool,
    pub deletes: bool,
    /// True if the plan only writes the state: nothing is created, changed, deleted, imported or run.
    pub touches_no_object: bool,
    pub targets: Vec<String>,
    /// Whether the plan sets `applyable` or `complete`, which Terraform does from 1.8 on and OpenTofu never does. This
    /// is `None` if neither is set in a targeted or failed plan, where their absence proves nothing.
    pub has_terraform_fields: Option<bool>,
}

impl<'a> Archive<'a> {
    /// Returns `None` if the bytes are not a zip: an encrypted plan, a bookmark of a remote run, or rubbish.
    pub fn open(bytes: &'a [u8]) -> Option<Self> {
        Some(Self {
            zip: ZipArchive::new(Cursor::new(bytes)).ok()?,
        })
    }

    pub fn check_size(&mut self) -> Result<()> {
        let sizes = (0..self.zip.len()).filter_map(|index| Some(self.zip.by_index_raw(index).ok()?.size()));
        limit::DOCUMENT.check("unpacked, the saved plan", sizes.fold(0, u64::saturating_add))
    }

    pub fn summary(&mut self) -> Option<Summary> {
        let plan = self.plan()?;
        let actions = || {
            plan.resource_changes
                .iter()
                .map(|entry| entry.change.as_ref().map(|change| change.action))
        };
        let is_terraform = plan.applyable || plan.complete;
        let is_managed = |entry: &&ResourceChange| entry.address().is_some_and(|address| !address.is_data);
        let managed: Vec<Option<i32>> = plan
            .resource_changes
            .iter()
            .filter(is_managed)
            .map(ResourceChange::action)
            .collect();
        let count = |wanted: &[i32]| {
            managed
                .iter()
                .flatten()
                .filter(|action| wanted.contains(action))
                .count()
        };
        Some(Summary {
            touches_no_object: plan.actions.is_empty()
                && plan.resource_changes.iter().all(|entry| {
                    entry
                        .change
                        .as_ref()
                        .is_some_and(|change| matches!(change.action, NO_OP | READ) && change.importing.is_none())
                }),
            targets: plan.targets.clone(),
            is_destroy: plan.mode == DESTROY_MODE,
            is_refresh_only: plan.mode == REFRESH_MODE,
            changes_objects: actions().any(|action| matches!(action, Some(CREATE | UPDATE))),
            deletes: count(&[DELETE]) + count(&REPLACE) > 0,
            has_terraform_fields: (is_terraform || plan.targets.is_empty() && !plan.errored).then_some(is_terraform),
            workspace: plan
                .backend
                .map(|backend| backend.workspace)
                .filter(|name| !name.is_empty()),
            errored: plan.errored,
            version: plan.version,
        })
    }

    /// Returns one hash of all changes with their values, and of the provider actions (`action` blocks) that would run.
    /// The order in which the plan lists them does not affect the hash.
    pub fn digest_of_changes(&mut self) -> Option<String> {
        let plan = self.plan()?;
        let changes = plan
            .resource_changes
            .iter()
            .filter(|entry| !matches!(entry.action(), Some(NO_OP | READ)));
        let vanished = plan.drift.iter().filter(|entry| entry.action() == Some(DELETE));
        let all = changes
            .chain(vanished)
            .map(Message::encode_to_vec)
            .chain(plan.actions.iter().cloned());
        Some(sha256_hex(all.map(sha256_hex).sorted().join(" ")))
    }

    /// Lists what the plan does to each managed object, without values. Returns `None` if the plan runs a provider
    /// action (an `action` block).
    pub fn outline(&mut self) -> Result<Option<Vec<Outlined>>> {
        let plan = self.plan().context("the plan cannot be opened")?;
        let effect = |entry: &ResourceChange| match entry.action() {
            Some(NO_OP | READ) => None,
            Some(CREATE) => Some(OutlinedAction::Create),
            Some(UPDATE) => Some(OutlinedAction::Update),
            Some(DELETE) => Some(OutlinedAction::Delete),
            Some(action) if REPLACE.contains(&action) => Some(OutlinedAction::Replace),
            _ => Some(OutlinedAction::Other),
        };
        let vanished = plan.drift.iter().filter(|entry| entry.action() == Some(DELETE));
        let changes = plan
            .resource_changes
            .iter()
            .filter_map(|entry| Some((entry, effect(entry)?)));
        let all = changes.chain(vanished.map(|entry| (entry, OutlinedAction::Vanish)));
        let outlined = |(entry, step): (&ResourceChange, OutlinedAction)| {
            let is_valid = |address: &Address| !address.name.starts_with(|first: char| first.is_ascii_digit());
            let address = entry.address().filter(is_valid).with_context(|| {
                Failure::new(format!(
                    "Terraform cannot apply a saved plan that holds {}, which is no longer a valid address",
                    entry.address
                ))
                .hint("Read the plan, and run this one apply with TFGUARD_OFF=1")
            })?;
            let name = if entry.address.is_empty() {
                &entry.resource_type
            } else {
                &entry.address
            };
            Ok(Outlined {
                name: name.clone(),
                address,
                step,
            })
        };
        let mut objects: Vec<Outlined> = all.map(outlined).collect::<Result<_>>()?;
        objects.retain(|object| !object.address.is_data);
        // A provider action may do anything, so no list of objects could describe such a plan.
        Ok(plan.actions.is_empty().then_some(objects))
    }

    /// Returns a copy of the saved plan whose two states hold only the objects that the plan lists as a change or as
    /// drift.
    ///
    /// A targeted plan does not upgrade the other objects to their provider's new schema, and `show -json` fails on an
    /// object that was not upgraded.
    pub fn without_unplanned_objects(&mut self) -> Result<Vec<u8>> {
        let plan = self.plan().context("the plan cannot be opened")?;
        let entries = plan.resource_changes.iter().chain(&plan.drift);
        let planned: HashSet<Address> = entries.filter_map(ResourceChange::address).collect();
        let mut copy = ZipWriter::new(Cursor::new(Vec::new()));
        for index in 0..self.zip.len() {
            let name = self.zip.by_index_raw(index)?.name()?.into_owned();
            if name.starts_with("tfstate") {
                let mut state = StateDocument::parse(&self.member(&name).context("its state cannot be opened")?)?;
                state.keep_only(&planned)?;
                copy.start_file(name, SimpleFileOptions::default())?;
                serde_json::to_writer(&mut copy, state.as_json())?;
            } else {
                copy.raw_copy_file(self.zip.by_index_raw(index)?)?;
            }
        }
        Ok(copy.finish()?.into_inner())
    }

    pub fn types_in_use(&mut self) -> Option<TypesInUse> {
        let mut types = TypesInUse::default();
        types.add_sources(&self.sources())?;
        types.add_state(&self.member("tfstate")?)?;
        types.add_state(&self.member("tfstate-prev")?)?;
        Some(types)
    }

    pub fn sources(&mut self) -> Vec<SourceFile> {
        let manifest = self.member("tfconfig/modules.json").unwrap_or_default();
        let modules: Vec<ModuleRecord> = serde_json::from_slice(&manifest).unwrap_or_default();
        let directories: HashMap<String, String> = modules.into_iter().map(|module| (module.key, module.dir)).collect();
        let names: Vec<String> = self.zip.file_names().flatten().map(String::from).collect();
        let source = |name: &String| {
            let (key, file) = name.strip_prefix("tfconfig/m-")?.split_once('/')?;
            let directory = directories.get(key).map_or(".", String::as_str);
            Some(SourceFile {
                module_key: key.to_owned(),
                path: format!("{directory}/{file}").trim_start_matches("./").to_owned(),
                text: self.member(name).map(|bytes| text::decode(&bytes).into_owned()),
            })
        };
        names.iter().filter_map(source).collect()
    }

    pub fn plan(&mut self) -> Option<PlanMessage> {
        PlanMessage::decode(&self.member("tfplan")?[..])
            .ok()
            .filter(|plan| plan.format == FORMAT)
    }

    /// Reads one file of the zip. Like Terraform, it reads no more than the file's stated size.
    pub fn member(&mut self, name: &str) -> Option<Vec<u8>> {
        let member = self.zip.by_name(name).ok()?;
        let size = member.size();
        limit::DOCUMENT.read(name, member.take(size)).ok()
    }
}

/// Whether a file that starts with `head` is a saved plan, which only `terraform show` can turn into JSON: a zip, an
/// encrypted plan, or a bookmark of a remote run.
pub fn is_saved_plan(head: &[u8]) -> bool {
    head.starts_with(b"PK") || is_encrypted(head) || is_bookmark(head)
}

pub fn is_encrypted(head: &[u8]) -> bool {
    head.starts_with(b"{\"meta\":")
}

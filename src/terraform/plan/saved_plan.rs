//! A saved plan's bytes, and what can be told from them without Terraform.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::core::{CHANGES, Change, Operation, Plan, UnreadPlan};
use crate::model::{Address, sha256_hex};
use crate::terraform::plan::archive::{self, Archive, Summary};
use crate::terraform::plan::bookmark::is_bookmark;
use crate::terraform::release::Release;
use crate::terraform::state::{StateDocument, StateStamp};

#[derive(Debug)]
pub struct SavedPlan {
    pub bytes: Vec<u8>,
    /// `None` for an encrypted plan and for the bookmark of a remote run.
    pub summary: Option<Summary>,
    pub release: Release,
    /// Whether `plan -detailed-exitcode` exited with 2, which is when `terraform apply` would ask for approval.
    pub reported_changes: bool,
    /// True if the user supplied the plan file, as in `terraform apply FILE`. The flags on the command line are then
    /// meant for the apply, and are not those that made the plan.
    pub is_users: bool,
}

impl SavedPlan {
    /// Opens a saved plan. `ask_for_the_release` is only called if the plan does not say which release made it.
    pub fn read(
        bytes: Vec<u8>,
        looks_like_tofu: bool,
        ask_for_the_release: impl FnOnce() -> Result<Release>,
    ) -> Result<Self> {
        let mut summary = None;
        if let Some(mut archive) = Archive::open(&bytes) {
            archive.check_size()?;
            summary = archive.summary();
        }
        ensure!(
            !summary.as_ref().is_some_and(|summary| summary.errored),
            archive::ERRORED
        );
        let stated = summary
            .as_ref()
            .and_then(|summary| Release::from_plan(&summary.version, summary.has_terraform_fields, looks_like_tofu));
        Ok(Self {
            release: stated.map_or_else(ask_for_the_release, Ok)?,
            bytes,
            summary,
            reported_changes: false,
            is_users: false,
        })
    }

    pub fn archive(&self) -> Option<Archive<'_>> {
        Archive::open(&self.bytes)
    }

    pub fn is_remote(&self) -> bool {
        is_bookmark(&self.bytes)
    }

    pub fn has_changes(&self) -> bool {
        self.reported_changes || self.summary.as_ref().is_some_and(|summary| summary.changes_objects)
    }

    pub fn touches_no_object(&self) -> bool {
        self.release.can_be_relayed() && self.summary.as_ref().is_some_and(|summary| summary.touches_no_object)
    }

    /// Returns what can be told about the plan after `terraform show` has failed with `why`. If the bytes are no saved
    /// plan at all, `why` is returned as the error.
    pub fn as_unread(&self, why: anyhow::Error) -> Result<Plan> {
        let mut archive = self.archive().filter(|_| self.summary.is_some());
        if archive.is_none() && !self.is_remote() && !archive::is_encrypted(&self.bytes) {
            return Err(why);
        }
        let unread = UnreadPlan {
            why: format!("{why:#}"),
            outline: archive.as_mut().map(Archive::outline).transpose()?.flatten(),
        };
        // The state's lineage salts the digest, so that somebody who only sees the plan id cannot test guesses at a
        // secret against it.
        let lineage = self.state_stamp().map(|stamp| stamp.lineage);
        let digest = archive.as_mut().and_then(Archive::digest_of_changes);
        let digest = digest.unwrap_or_else(|| sha256_hex(&self.bytes)) + &lineage.unwrap_or_default();
        let mut plan = Plan {
            changes: [as_one_change(sha256_hex(digest))].into_iter().collect(),
            unread: Some(unread),
            is_destroy_requested: self.summary.as_ref().is_some_and(|summary| summary.is_destroy),
            ..Plan::default()
        };
        plan.config
            .add_sources(archive.iter_mut().flat_map(Archive::sources).collect());
        Ok(plan)
    }

    pub fn workspace(&self) -> Option<&str> {
        self.summary.as_ref()?.workspace.as_deref()
    }

    /// Returns a state in the plan: `tfstate` is the one after the refresh, and `tfstate-prev` the one before it.
    pub fn state_document(&self, name: &str) -> Option<StateDocument> {
        StateDocument::parse(&self.archive()?.member(name)?).ok()
    }

    pub fn state_stamp(&self) -> Option<StateStamp> {
        serde_json::from_slice(&self.archive()?.member("tfstate")?).ok()
    }
}

/// Makes the single placeholder change that stands for an unreadable plan. A plan's id is computed from its changes, so
/// this change carries the digest, which gives each such plan its own id.
fn as_one_change(digest: String) -> Change {
    Change {
        name: "the whole plan".to_owned(),
        address: Address {
            resource_type: "plan".to_owned(),
            name: "unread".to_owned(),
            ..Address::default()
        },
        operation: Operation::Update,
        after: json!({CHANGES: digest}),
        ..Change::default()
    }
}

//! Packs a plan into the zip file that Terraform would save, so that tfguard reads it as it reads a real one.

use std::io::{Cursor, Write};

use itertools::Itertools;
use prost::Message;
use serde_json::Value;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::model::Purpose;
use crate::terraform::{ChangeMessage, PlanMessage, ResourceChange, SavedPlan, plan_message};

/// The member in which a stand-in for Terraform keeps what its `show -json` prints.
const SHOWN: &str = "shown.json";

#[derive(Default)]
pub struct Packing {
    /// The plan as `show -json` prints it.
    pub shown: Value,
    pub stored_state: Vec<u8>,
    pub refreshed_state: Vec<u8>,
    pub targets: Vec<String>,
    pub purpose: Option<Purpose>,
    /// The name and the text of each file of the root module.
    pub sources: Vec<(String, String)>,
}

impl Packing {
    pub fn pack(self) -> Vec<u8> {
        let changes = |list: &str| {
            self.shown[list]
                .as_array()
                .into_iter()
                .flatten()
                .map(change_message)
                .collect()
        };
        let message = PlanMessage {
            format: plan_message::FORMAT,
            version: "1.15.5".into(),
            resource_changes: changes("resource_changes"),
            drift: changes("resource_drift"),
            mode: match self.purpose {
                Some(Purpose::Destroy) => plan_message::DESTROY_MODE,
                Some(Purpose::Refresh) => plan_message::REFRESH_MODE,
                _ => 0,
            },
            complete: self.targets.is_empty(),
            targets: self.targets,
            applyable: true,
            ..PlanMessage::default()
        };
        let members = [
            ("tfplan", message.encode_to_vec()),
            ("tfstate-prev", self.stored_state),
            ("tfstate", self.refreshed_state),
            (SHOWN, self.shown.to_string().into()),
        ];
        let sources = self
            .sources
            .into_iter()
            .map(|(name, text)| (format!("tfconfig/m-/{name}"), text.into()));
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        for (name, bytes) in members
            .map(|(name, bytes)| (name.to_owned(), bytes))
            .into_iter()
            .chain(sources)
        {
            zip.start_file(
                name,
                SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored),
            )
            .unwrap();
            zip.write_all(&bytes).unwrap();
        }
        zip.finish().unwrap().into_inner()
    }
}

/// Returns what `show -json` prints for a packed plan.
pub fn shown(saved: &SavedPlan) -> Option<Vec<u8>> {
    saved.archive()?.member(SHOWN)
}

fn change_message(entry: &Value) -> ResourceChange {
    let change = &entry["change"];
    let action = match change["actions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|action| action.as_str().unwrap())
        .collect_vec()[..]
    {
        ["no-op"] => plan_message::NO_OP,
        ["create"] => plan_message::CREATE,
        ["read"] => plan_message::READ,
        ["update"] => plan_message::UPDATE,
        ["delete"] => plan_message::DELETE,
        ["delete", "create"] => plan_message::REPLACE[0],
        ["create", "delete"] => plan_message::REPLACE[1],
        _ => i32::MAX,
    };
    let values = ["before", "after"].map(|side| change[side].to_string().into()).into();
    ResourceChange {
        address: entry["address"].as_str().unwrap().into(),
        change: Some(ChangeMessage {
            action,
            values,
            importing: None,
        }),
        ..ResourceChange::default()
    }
}

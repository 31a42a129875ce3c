//! The `tfplan` file inside a saved plan. Only these fields of Terraform's protocol buffer are read.

use prost::Message;

use crate::model::Address;

/// The only version of the format that there has been since Terraform 0.12.
pub const FORMAT: u64 = 3;

/// These constants are Terraform's numbers for what a change does. Numbers above 7 mean different things in Terraform
/// and OpenTofu.
pub const NO_OP: i32 = 0;
pub const CREATE: i32 = 1;
pub const READ: i32 = 2;
pub const UPDATE: i32 = 3;
pub const DELETE: i32 = 5;
pub const REPLACE: [i32; 2] = [6, 7];

pub const DESTROY_MODE: i32 = 1;
pub const REFRESH_MODE: i32 = 2;

#[derive(Message)]
pub struct PlanMessage {
    #[prost(uint64, tag = "1")]
    pub format: u64,
    #[prost(message, repeated, tag = "3")]
    pub resource_changes: Vec<ResourceChange>,
    #[prost(string, repeated, tag = "5")]
    pub targets: Vec<String>,
    #[prost(message, optional, tag = "13")]
    pub backend: Option<BackendMessage>,
    #[prost(string, tag = "14")]
    pub version: String,
    #[prost(int32, tag = "17")]
    pub mode: i32,
    #[prost(message, repeated, tag = "18")]
    pub drift: Vec<ResourceChange>,
    #[prost(bool, tag = "20")]
    pub errored: bool,
    #[prost(bool, tag = "25")]
    pub applyable: bool,
    #[prost(bool, tag = "26")]
    pub complete: bool,
    /// The provider actions (`action` blocks) that the plan runs, whether `-invoke` or a trigger asked for them.
    #[prost(bytes = "vec", repeated, tag = "30")]
    pub actions: Vec<Vec<u8>>,
}

#[derive(Message)]
pub struct ResourceChange {
    /// Only set before Terraform 1.1, when there was no `address`.
    #[prost(string, tag = "3")]
    pub resource_type: String,
    #[prost(message, optional, tag = "9")]
    pub change: Option<ChangeMessage>,
    #[prost(string, tag = "13")]
    pub address: String,
}

#[derive(Message)]
pub struct ChangeMessage {
    #[prost(int32, tag = "1")]
    pub action: i32,
    /// The object before and after, each still encoded.
    #[prost(bytes = "vec", repeated, tag = "2")]
    pub values: Vec<Vec<u8>>,
    #[prost(bytes = "vec", optional, tag = "5")]
    pub importing: Option<Vec<u8>>,
}

#[derive(Message)]
pub struct BackendMessage {
    #[prost(string, tag = "3")]
    pub workspace: String,
}

impl ResourceChange {
    pub fn action(&self) -> Option<i32> {
        Some(self.change.as_ref()?.action)
    }

    pub fn address(&self) -> Option<Address> {
        if self.address.is_empty() {
            return Some(Address {
                resource_type: self.resource_type.clone(),
                ..Address::default()
            });
        }
        Address::parse(&self.address)
    }
}

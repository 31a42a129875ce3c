//! Makes random ids, which are unique across machines.

use anyhow::Result;

use crate::model::hex;

pub fn random_id() -> Result<String> {
    Ok(hex(&getrandom::u64()?.to_be_bytes()))
}

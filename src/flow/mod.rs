//! The steps that both the shim and the management commands run.

pub mod backup;
pub mod commands;
pub mod fix;

use anyhow::Result;

use crate::case::{Case, Standard};
use crate::plan::Plan;
use crate::plan::archive::StateStamp;
use crate::terraform::{Root, SavedPlan};

/// A root, planned and judged.
pub struct Examined {
    pub root: Root,
    pub standard: Standard,
    pub case: Case,
    pub planned_on: Option<StateStamp>,
    pub is_encrypted: bool,
}

pub fn standard_for(root: &Root) -> Result<Standard> {
    Standard::load(&root.policy_directory()?, Some(root.workspace()), root.flags.is_on("destroy"))
}

pub fn examine(root: Root) -> Result<Examined> {
    let standard = standard_for(&root)?;
    let saved = SavedPlan::make_quietly(&root)?;
    let case = standard.judge(read(&saved, &root)?);
    Ok(Examined { planned_on: saved.state_stamp(), is_encrypted: saved.is_encrypted(), root, standard, case })
}

/// A plainly harmless plan reads as an empty one, which spares starting the providers for `show`.
pub fn read(saved: &SavedPlan, root: &Root) -> Result<Plan> {
    if saved.is_plainly_harmless() { Ok(Plan::default()) } else { saved.show(root) }
}

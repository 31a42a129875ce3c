//! The parts of a repair other than moves: giving an object another resource type, and forgetting one address of an
//! object that is in the state twice.

use std::collections::BTreeSet;
use std::fmt::Display;

use anyhow::Result;
use itertools::Itertools;

use crate::diagnosis::Retype;
use crate::model::{Address, hcl_string};
use crate::terraform::{StateDocument, StateEntry, entries};

#[derive(Debug, Clone, Default)]
pub struct Rework {
    pub retypes: Vec<Retyping>,
    pub forgotten: Vec<Duplicate>,
}

#[derive(Debug, Clone)]
pub struct Retyping {
    pub retype: Retype,
    /// The old object's address in the state. It differs from `retype.from` if a `moved` block is still pending.
    pub stored: Address,
    pub by: By,
}

#[derive(Debug, Clone)]
pub enum By {
    MovedBlock,
    /// An `import` block adds the new object, and a `removed` block forgets the old one.
    ImportBlock,
    /// The state is edited directly. This holds the object as the new type stores it.
    StateEdit(StateEntry),
}

/// An object that the state holds twice, at `stored` and at `survivor`. The entry at `stored` is forgotten by a state
/// edit and never by a `removed` block, since in another workspace it may be the object's only entry.
#[derive(Debug, Clone)]
pub struct Duplicate {
    pub stored: Address,
    pub survivor: Address,
}

impl Rework {
    pub fn is_empty(&self) -> bool {
        self.retypes.is_empty() && self.forgotten.is_empty()
    }

    pub fn edits_the_state(&self) -> bool {
        !self.forgotten.is_empty() || self.state_edits().next().is_some()
    }

    /// Returns the stored address and the new address of each object whose type changes.
    pub fn relocations(&self) -> impl Iterator<Item = (&Address, &Address)> {
        self.retypes.iter().map(|step| (&step.stored, &step.retype.to))
    }

    /// Returns the old and the new address of each change that leaves no `moved` block behind. A policy rule that
    /// protects the old address cannot follow the object through such a change.
    pub fn untraceable(&self) -> impl Iterator<Item = (&Address, &Address)> {
        let retypes = self.retypes.iter().filter(|step| !matches!(step.by, By::MovedBlock));
        let forgotten = self
            .forgotten
            .iter()
            .map(|duplicate| (&duplicate.stored, &duplicate.survivor));
        retypes.map(|step| (&step.stored, &step.retype.to)).chain(forgotten)
    }

    pub fn edit(&self, mut state: StateDocument) -> Result<StateDocument> {
        if !self.edits_the_state() {
            return Ok(state);
        }
        let pairs = || self.state_edits().map(|(step, _)| (&step.stored, &step.retype.to));
        let forgotten = || {
            self.forgotten
                .iter()
                .map(|duplicate| (&duplicate.stored, &duplicate.survivor))
        };
        entries::take_out(&mut state, pairs().chain(forgotten()).map(|(from, _)| from))?;
        entries::put_in(
            &mut state,
            self.state_edits().map(|(step, entry)| (&step.retype.to, entry.clone())),
        )?;
        entries::follow(&mut state, pairs().chain(forgotten()))?;
        Ok(state)
    }

    /// Returns the HCL blocks for the root module, or an empty text if none is needed.
    pub fn blocks(&self) -> String {
        let with = |wanted: fn(&By) -> bool| {
            self.retypes
                .iter()
                .filter(move |step| wanted(&step.by))
                .map(|step| &step.retype)
        };
        let mut text = String::new();
        let by_resource = with(|by| matches!(by, By::MovedBlock)).chunk_by(|retype| retype.from.without_key());
        for (from, retypes) in &by_resource {
            let retypes: Vec<&Retype> = retypes.collect();
            let to = retypes[0].to.without_key();
            if retypes
                .iter()
                .all(|retype| retype.from.key == retype.to.key && retype.to.without_key() == to)
            {
                text += &moved_block(&from, &to);
            } else {
                text.extend(retypes.iter().map(|retype| moved_block(&retype.from, &retype.to)));
            }
        }
        text + &import_blocks(&with(|by| matches!(by, By::ImportBlock)).collect::<Vec<_>>())
    }

    fn state_edits(&self) -> impl Iterator<Item = (&Retyping, &StateEntry)> {
        self.retypes.iter().filter_map(|step| match &step.by {
            By::StateEdit(entry) => Some((step, entry)),
            By::MovedBlock | By::ImportBlock => None,
        })
    }
}

pub fn import_blocks(retypes: &[&Retype]) -> String {
    let resources: BTreeSet<String> = retypes.iter().map(|retype| retype.from.resource()).collect();
    let removed = resources
        .iter()
        .map(|from| format!("\nremoved {{\n  from = {from}\n  lifecycle {{ destroy = false }}\n}}\n"));
    let imports = retypes.iter().map(|retype| {
        let id = hcl_string(retype.shown_id().unwrap_or_default());
        format!("\nimport {{\n  to = {}\n  id = {id}\n}}\n", retype.to)
    });
    removed.chain(imports).collect()
}

pub fn moved_block(from: impl Display, to: impl Display) -> String {
    format!("\nmoved {{\n  from = {from}\n  to   = {to}\n}}\n")
}

//! Moves blocks from the root into a local module, where a rename in that module needs the same block for each call.
//!
//! For example, `module.api.random_password.key` and `module.web.random_password.key` both become `….token`. One block in
//! the module then moves both, and also serves the other roots that call it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use foldhash::HashSet;

use crate::core::Plan;
use crate::model::{Address, ModuleRename, in_groups};

/// The `from` and `to` of each `moved` block, by the directory that it goes to. The root's own is the empty path.
pub type BlocksByDirectory = BTreeMap<PathBuf, Vec<(String, String)>>;

pub fn place(blocks: &[(String, String)], plan: &Plan) -> BlocksByDirectory {
    let rename_of = |(from, to): &(String, String)| {
        plan.config
            .rename_in_a_module(&Address::parse(from)?, &Address::parse(to)?)
    };
    let mut placed = BlocksByDirectory::new();
    for group in in_groups(blocks, |block| rename_of(block)) {
        match rename_of(group[0]).filter(|rename| group.len() > 1 && moves_nothing_else(rename, &group, plan)) {
            Some(ModuleRename { directory, from, to }) => placed.entry(directory).or_default().push((from, to)),
            None => placed
                .entry(PathBuf::new())
                .or_default()
                .extend(group.into_iter().cloned()),
        }
    }
    placed
}

/// A block in the module takes hold in every call, so each call's objects must be among those that are to move.
fn moves_nothing_else(rename: &ModuleRename, blocks: &[&(String, String)], plan: &Plan) -> bool {
    let sources: HashSet<&str> = blocks.iter().map(|(from, _)| from.as_str()).collect();
    let is_taken_along = |address: &&Address| {
        address.local_name() == rename.from
            && plan.config.local_directory(&address.module_block()).as_ref() == Some(&rename.directory)
    };
    let mut taken = plan.changes.iter().map(|change| &change.address).filter(is_taken_along);
    taken.all(|address| sources.contains(address.without_key().to_string().as_str()))
}

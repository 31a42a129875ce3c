//! Puts a `moved` block into a local module instead of the root, where a rename inside that module would otherwise need
//! one block in the root for each call.
//!
//! For example, `module.api.random_password.key` and `module.web.random_password.key` both become `….token`. One block
//! in the module then moves both, and also serves the other roots that call the module.

use std::collections::BTreeMap;
use std::path::PathBuf;

use foldhash::HashSet;

use crate::core::Plan;
use crate::model::{Address, ModuleRename, in_groups};

/// The `from` and `to` of each `moved` block, by the directory that the block is written to. The root module's
/// directory is the empty path.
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

/// True if a `moved` block in the module would move only what `blocks` move. Such a block applies to every call of the
/// module, so the renamed resource of each call must be among the sources of `blocks`.
fn moves_nothing_else(rename: &ModuleRename, blocks: &[&(String, String)], plan: &Plan) -> bool {
    let sources: HashSet<&str> = blocks.iter().map(|(from, _)| from.as_str()).collect();
    let is_taken_along = |address: &&Address| {
        address.local_name() == rename.from
            && plan.config.local_directory(&address.module_block()).as_ref() == Some(&rename.directory)
    };
    let mut taken = plan.changes.iter().map(|change| &change.address).filter(is_taken_along);
    taken.all(|address| sources.contains(address.without_key().to_string().as_str()))
}

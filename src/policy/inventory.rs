//! Lists what the configurations in and below a directory declare.

use std::path::Path;

use crate::policy::coverage::Inventory;
use crate::terraform::discover;

/// What the configurations in and below `top` declare.
pub fn declarations_under(top: &Path) -> Inventory {
    let mut inventory = Inventory::default();
    for directory in discover::configurations_under(top) {
        let files = discover::sources(&directory, &directory.join(".terraform"));
        for file in &files {
            let Some(declarations) = file.declarations() else {
                inventory.unseen_modules.push(file.module_path());
                continue;
            };
            inventory.declared.extend(declarations.resources);
            inventory.moved_from.extend(declarations.moved_from);
            let unseen = declarations
                .calls
                .iter()
                .filter(|key| !files.iter().any(|file| file.module_key == **key));
            inventory
                .unseen_modules
                .extend(unseen.map(|key| key.split('.').map(|name| format!("module.{name}.")).collect::<String>()));
        }
    }
    inventory
}

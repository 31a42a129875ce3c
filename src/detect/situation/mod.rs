//! Turns what is wrong with the whole run into a hazard for each object that the run changes.
//!
//! For example, dev's var-file on prod's state makes each update `misplaced`. Finding that out takes files and git, so
//! it is done while the plan is read, and arrives here in `RunFacts`.

mod circumstance;
mod contexts;
mod copied;
mod declared;
mod habits;
mod lost_state;
mod notes;
mod old_code;
pub mod other_objects;
mod remembering;
mod surroundings;
pub mod unreviewed;
mod var_file_search;
mod var_files;
pub mod words;

use crate::core::Origin;
use crate::detect::found::{Found, Scene};

pub use circumstance::{Circumstance, UndoneWork};
pub use contexts::unseen_accounts;
#[cfg(test)]
pub use copied::{Migration, copied_state};
pub use old_code::Checkout;
pub use other_objects::hints_at_the_wrong_place;
#[cfg(test)]
pub use other_objects::other_objects;
pub use remembering::{forget_the_migration, note_a_migration, note_a_saved_plan};
pub use surroundings::Surroundings;
pub use var_file_search::{backend_file_of, var_files_under};

pub fn look(scene: &Scene) -> Found {
    let mut found = Found::default();
    for circumstance in &scene.run.situation {
        for id in circumstance.objects(scene.plan) {
            found
                .hazards
                .push(scene.hazard(&scene.plan.changes[id], circumstance.effect(), Origin::Situation(id)));
        }
    }
    found
}

//! Turns what is wrong with the whole run into a hazard for each object that the run changes.
//!
//! For example, dev's var-file on prod's state makes each update `misplaced`. Finding that out takes files and git, so it
//! is done while the plan is read, and arrives here in `RunFacts`.

use crate::engine::hazard::found::{Found, Scene};
use crate::model::Origin;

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

//! Detects a plan whose changed names all go from one environment to another, as `shop-dev-db` to `shop-prod-db`.

use itertools::Itertools;

use crate::core::Plan;
use crate::model::{attribute_path, environment, value};

/// At least this many names must change, since a single one may simply have been corrected.
const FEWEST_NAMES: usize = 2;

pub fn swap(plan: &Plan) -> Option<(String, String)> {
    let mut swaps = Vec::new();
    for (_, change) in plan.changed() {
        let forcing = change.replace_paths.iter().cloned();
        let paths = forcing.chain(
            change
                .changed_attributes()
                .filter(|name| name.ends_with("name"))
                .map(attribute_path),
        );
        let environments = paths.filter(|path| !plan.hides(change, path)).filter_map(|path| {
            let [was, is] = [&change.before, &change.after]
                .map(|side| environment::named_in(&value::scalars(value::at(side, &path)).join(" ")));
            was.filter(|_| !change.is_unknown_at(&path)).map(|was| (was, is))
        });
        swaps.extend(environments.unique());
    }
    let (was, is) = swaps
        .iter()
        .all_equal_value()
        .ok()
        .filter(|_| swaps.len() >= FEWEST_NAMES)?
        .clone();
    Some((was.clone(), is.filter(|is| *is != was)?))
}

//! The pairs that have no rival, but no evidence of identity either. They are offered, and never made unasked.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::solver::Solver;

/// Each group is one pair, or a shift whose pairs only make room for each other together.
pub fn find(solver: &Solver) -> Vec<Vec<(usize, usize)>> {
    let objects = solver.objects;
    let mut claims: HashMap<usize, usize> = HashMap::default();
    let mut only_prospect = BTreeMap::new();
    for old in (0..objects.plan.changes.len()).filter(|&old| !solver.fits_in_place(old)) {
        let prospects: Vec<usize> = solver.prospects(old).collect();
        prospects.iter().for_each(|&new| *claims.entry(new).or_default() += 1);
        if let [new] = prospects[..] {
            only_prospect.insert(old, new);
        }
    }
    only_prospect.retain(|_, new| claims[new] == 1 && !solver.candidates.crowded.contains(new));

    let destinations: HashSet<usize> = only_prospect.values().copied().collect();
    let (in_a_shift, heads): (Vec<usize>, Vec<usize>) =
        only_prospect.keys().partition(|old| destinations.contains(old));
    let mut groups = Vec::new();
    for start in heads.into_iter().chain(in_a_shift) {
        let (mut group, mut end) = (Vec::new(), start);
        while let Some(new) = only_prospect.remove(&end) {
            group.push((end, new));
            end = new;
        }
        let is_vacated = end == start || solver.candidates.stored[end].is_none() || solver.pairs.contains_key(&end);
        if is_vacated && group.iter().any(|&(old, _)| objects.all[old].is_destroyed()) {
            groups.push(group);
        }
    }
    groups
}

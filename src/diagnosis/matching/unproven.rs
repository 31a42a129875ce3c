//! Finds the possible moves in which the old and the new object fit only each other, but nothing proves that they are
//! the same. These are offered to the user, and never made without asking.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use crate::diagnosis::matching::board::Board;
use crate::diagnosis::matching::states::prospects;
use crate::diagnosis::objects::ObjectId;

/// Returns the pairs in groups. A group is one pair, or a shift whose moves have to be made together.
pub fn find(board: &Board) -> Vec<Vec<(ObjectId, ObjectId)>> {
    let objects = board.objects;
    let mut claims: HashMap<ObjectId, usize> = HashMap::default();
    let mut only_prospect = BTreeMap::new();
    for old in objects.changing().filter(|&old| !board.fits_in_place(old)) {
        let mut possible: Vec<ObjectId> = prospects(board, old).collect();
        // If the object could be a new object in its own module instance, ignore the lookalikes in other modules.
        let is_beside = |new: &ObjectId| objects.address(*new).modules == objects.address(old).modules;
        if possible.iter().any(is_beside) && !objects.address(old).modules.is_empty() {
            possible.retain(is_beside);
        }
        for &new in &possible {
            *claims.entry(new).or_default() += 1;
        }
        if let [new] = possible[..] {
            only_prospect.insert(old, new);
        }
    }
    only_prospect.retain(|_, new| claims[new] == 1 && !board.pairs.crowded.contains(new));

    let destinations: HashSet<ObjectId> = only_prospect.values().copied().collect();
    let (in_a_shift, heads): (Vec<ObjectId>, Vec<ObjectId>) =
        only_prospect.keys().partition(|old| destinations.contains(old));
    let mut groups = Vec::new();
    for start in heads.into_iter().chain(in_a_shift) {
        let (mut group, mut end) = (Vec::new(), start);
        while let Some(new) = only_prospect.remove(&end) {
            group.push((end, new));
            end = new;
        }
        let is_vacated = end == start || board.sides.stored[end].is_none() || board.matches.contains_key(&end);
        if is_vacated && group.iter().any(|&(old, _)| objects.all[old].is_destroyed()) {
            groups.push(group);
        }
    }
    groups
}

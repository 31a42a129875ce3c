//! Matches an object whose address and name attribute both change. A different name usually means a different object,
//! so the pair is only moved if other evidence shows that it is the same. Otherwise it is at most a *candidate*, which
//! the user has to confirm.

use std::borrow::Cow;

use foldhash::HashMap;
use itertools::Itertools;
use serde_json::Value;

use crate::core::Operation;
use crate::diagnosis::matching::board::{Board, Match};
use crate::diagnosis::matching::identity::could_hand_over;
use crate::diagnosis::matching::labels::{swaps_keys, words};
use crate::diagnosis::matching::profile::{self, Profile};
use crate::diagnosis::matching::references::{self, Pair};
use crate::diagnosis::matching::sides::Which;
use crate::diagnosis::matching::states::prospects;
use crate::diagnosis::moves::{Evidence, Sameness};
use crate::diagnosis::objects::ObjectId;
use crate::diagnosis::provenance::restoring_value;
use crate::model::{Meaning, Setting, attribute};

/// Up to this many pairs of one type are all tried. Beyond that, only names with the same words are found.
const MOST_PAIRS_TRIED: usize = 2500;
/// A pair with more differences than this besides its name is not offered to the user. It is only moved if its old and
/// new names have the same words.
const MOST_OTHER_DIFFERENCES: usize = 2;
/// If this many objects have the same words in their names, the words identify none of them.
const CROWD: usize = 16;

/// A deleted and a created object that differ in a name, but in nothing else that identifies them.
pub struct Lookalike {
    pub old: ObjectId,
    pub new: ObjectId,
    /// The paths of the names that differ. Never empty.
    names: Vec<String>,
    other_differences: usize,
    equal_label: Option<String>,
}

pub fn by_changed_name(board: &mut Board) -> Vec<Match> {
    let with_evidence = |pair: Lookalike| {
        Some(Match {
            old: pair.old,
            new: pair.new,
            evidence: Evidence::ChangedName {
                sameness: pair.sameness(board)?,
                attribute: pair.attribute().to_owned(),
                may_be_updated: pair.may_be_updated(board),
            },
            is_companion: false,
        })
    };
    lookalikes(board).into_iter().filter_map(with_evidence).collect()
}

/// Returns the pairs to offer to the user as possible renames. A pair qualifies if its name may be updated in place or
/// if a variable's default in its module explains the new name. It also needs fewer differences than any other such
/// pair with either of its objects.
pub fn candidates(board: &Board) -> Vec<Lookalike> {
    let mut found = lookalikes(board);
    found.retain(|pair| {
        pair.other_differences <= MOST_OTHER_DIFFERENCES
            && (pair.may_be_updated(board) || pair.follows_a_default(board))
    });
    let mut closest: HashMap<ObjectId, (usize, usize)> = HashMap::default();
    for pair in &found {
        for end in [pair.old, pair.new] {
            let (fewest, count) = closest.entry(end).or_insert((usize::MAX, 0));
            if pair.other_differences < *fewest {
                (*fewest, *count) = (pair.other_differences, 0);
            }
            *count += usize::from(pair.other_differences == *fewest);
        }
    }
    found.retain(|pair| {
        [pair.old, pair.new]
            .iter()
            .all(|end| closest[end] == (pair.other_differences, 1))
    });
    found
}

fn lookalikes(board: &Board) -> Vec<Lookalike> {
    let by_type = |operation| {
        let with_type = |object| (&board.objects.address(object).resource_type, object);
        board.unmatched(operation).map(with_type).into_group_map()
    };
    let (deleted, created) = (by_type(Operation::Delete), by_type(Operation::Create));
    let mut pairs = Vec::new();
    for (olds, news) in deleted
        .iter()
        .filter_map(|(name, olds)| Some((olds, created.get(name)?)))
    {
        if olds.len() * news.len() <= MOST_PAIRS_TRIED {
            pairs.extend(olds.iter().copied().cartesian_product(news.iter().copied()));
            continue;
        }
        let stored = olds.iter().flat_map(|&old| {
            let spellings = spellings(board, old, &board.sides.stored[old]);
            spellings.into_iter().map(move |spelling| (spelling, old))
        });
        let stored = stored.into_group_map();
        for &new in news {
            let alike = spellings(board, new, &board.sides.planned[new]);
            let alike = alike.iter().filter_map(|spelling| stored.get(spelling));
            pairs.extend(alike.filter(|olds| olds.len() < CROWD).flatten().map(|&old| (old, new)));
        }
    }
    pairs.sort_unstable();
    pairs.dedup();
    pairs
        .into_iter()
        .filter_map(|(old, new)| Lookalike::of(board, old, new))
        .collect()
}

fn spellings(board: &Board, object: ObjectId, profile: &Option<Profile>) -> Vec<Vec<String>> {
    let known = profile.iter().flat_map(|profile| &profile.known);
    let names = known.filter(|(path, _)| board.sides.meaning(object, path) == Meaning::Name);
    names.map(|(_, values)| words_in(values)).collect()
}

fn words_in(values: &[Cow<str>]) -> Vec<String> {
    values.iter().flat_map(|value| words(value)).collect()
}

/// The words of the name at a path, or of the prefix that it is generated from.
fn spelling(profile: &Option<Profile>, path: &str) -> Option<Vec<String>> {
    let (known, name) = (&profile.as_ref()?.known, path.strip_suffix("_prefix").unwrap_or(path));
    let values = known.get(&format!("{name}_prefix")).or(known.get(name))?;
    Some(words_in(values)).filter(|words| words.iter().any(|word| word.contains(char::is_alphabetic)))
}

impl Lookalike {
    fn of(board: &Board, old: ObjectId, new: ObjectId) -> Option<Self> {
        let sides = board.sides;
        let is_name = |path: &str| sides.meaning(old, path) == Meaning::Name || path == "prefix";
        let meaning = |path: &str| {
            if is_name(path) {
                Meaning::Ordinary
            } else {
                sides.meaning(old, path)
            }
        };
        let comparison = profile::compare(
            sides.stored[old].as_ref()?,
            sides.planned[new].as_ref()?,
            meaning,
            |_| true,
        )
        .ok()?;
        let names: Vec<String> = comparison
            .differences
            .iter()
            .filter(|path| is_name(path))
            .cloned()
            .collect();
        if names.is_empty() {
            return None;
        }
        let references = references::candidates(sides, old, &sides.unknown_refs[new]);
        let pair = Pair {
            old,
            new,
            comparison,
            references,
        };
        let evidence = references::weigh(sides, &board.states, &pair);
        (!evidence.is_ruled_out).then(|| Self {
            old,
            new,
            other_differences: evidence.differences.len() - names.len(),
            names,
            equal_label: pair.comparison.anchor.map(|(path, _)| attribute(&path).to_owned()),
        })
    }

    pub fn attribute(&self) -> &str {
        attribute(&self.names[0])
    }

    fn sameness(&self, board: &Board) -> Option<Sameness> {
        let (stored, planned) = (&board.sides.stored[self.old], &board.sides.planned[self.new]);
        if swaps_keys(board.objects.address(self.old), board.objects.address(self.new)) {
            return None;
        }
        let has_same_words =
            |path: &String| spelling(stored, path).is_some_and(|old| Some(old) == spelling(planned, path));
        if self.names.iter().all(has_same_words) {
            return Some(Sameness::Words);
        }
        if self.keeps_the_name_among_its_triggers(board) {
            return Some(Sameness::Label(self.attribute().to_owned()));
        }
        if !self.may_be_updated(board)
            || self.other_differences > MOST_OTHER_DIFFERENCES
            || could_hand_over(board, self.old, self.new) && self.equal_label.is_none()
        {
            return None;
        }
        self.equal_label
            .clone()
            .map(Sameness::Label)
            .or_else(|| self.user(board).map(Sameness::User))
    }

    /// True if the only difference is in one entry of `keepers` or `triggers`, while the entry called `name` stays the
    /// same, and the old object could not be any other planned object.
    fn keeps_the_name_among_its_triggers(&self, board: &Board) -> bool {
        let name = format!("{}.name", self.attribute());
        let stored = board.sides.value(Which::Stored, self.old, &name);
        board.objects.knowledge(self.old).is_free_form(&name)
            && (self.names.len(), self.other_differences) == (1, 0)
            && stored.is_some()
            && stored == board.sides.value(Which::Planned, self.new, &name)
            && prospects(board, self.old).next().is_none()
    }

    fn may_be_updated(&self, board: &Board) -> bool {
        let knowledge = board.objects.knowledge(self.old);
        self.names
            .iter()
            .all(|path| knowledge.may_be_renamed(path) && !board.sides.is_forcing(self.old, path))
    }

    /// Returns the address of an object that held the old object's id, is still declared, and now refers only to the
    /// new object in the same argument.
    fn user(&self, board: &Board) -> Option<String> {
        let objects = board.objects;
        let id = objects.knowledge(self.old).telling_id(&objects.all[self.old].before)?;
        let refers_to_new = |user: ObjectId, argument: &str| match &objects.trail(user, argument).links[..] {
            [link] => objects.targets(user, link).exactly_one().ok() == Some(self.new),
            _ => false,
        };
        let mut staying = objects.changing().filter(|&user| !objects.all[user].after.is_null());
        let user = staying.find(|&user| {
            let mut stored = objects.all[user].before.as_object().into_iter().flatten();
            stored.any(|(argument, value)| value == id && refers_to_new(user, argument))
        })?;
        Some(objects.all[user].name.clone())
    }

    /// True if both objects lie in the same module, and the default of one of its variables explains how their names
    /// differ, as after a module upgrade that changed the default.
    fn follows_a_default(&self, board: &Board) -> bool {
        let (objects, sides) = (board.objects, board.sides);
        let text =
            |profile: &Option<Profile>, path: &str| Some(Value::from(&**profile.as_ref()?.known.get(path)?.first()?));
        let is_explained = |path: &String| {
            let (Some(old), Some(new)) = (
                text(&sides.stored[self.old], path),
                text(&sides.planned[self.new], path),
            ) else {
                return false;
            };
            objects.trail(self.new, attribute(path)).inputs.iter().any(|input| {
                matches!(&input.setting, Setting::Default(value) if *value != new && restoring_value(value, &old, &new).is_some())
            })
        };
        let modules = &objects.address(self.old).modules;
        !modules.is_empty() && *modules == objects.address(self.new).modules && self.names.iter().all(is_explained)
    }
}

//! What an update does to the parts of an object, by meaning: which entries leave or come, and which values change.
//!
//! A plan holds three versions of an object: `stored` is what the state held, `live` is what the refresh found, and
//! `wanted` is what the plan would make of it. A delta is a difference from live to wanted. `deltas` returns them all.
//! `deltas_since` returns only those where live also differs from stored, which undo somebody else's work.

use std::cell::RefCell;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde_json::Value;

use crate::core::Change;
use crate::diff::meaning::{UNKNOWN, block_name, gist, holds_an_unknown, is_unknown, is_well_named, with_unknowns};
use crate::diff::texts::{inside_text, opened, plain};
use crate::diff::tree::{Diff, Presence};
use crate::model::{children, elements_of, is_unset, scalar_text, scalars, value, wildcard_match, without_unset};

/// Blocks without a name are paired by likeness, which takes time that grows with the square of their number.
const MOST_COMPARED: usize = 64;

#[derive(Debug, Clone)]
pub struct Delta {
    pub place: DeltaPlace,
    pub kind: DeltaKind,
}

#[derive(Debug, Clone)]
pub enum DeltaKind {
    /// A value changes from `live` to `wanted`, which may hold unknowns.
    Changes {
        stored: Value,
        live: Value,
        wanted: Value,
    },
    /// An entry leaves. If `is_certain` is false, it may turn out to be among the unknown values.
    Leaves {
        name: String,
        entry: Value,
        is_certain: bool,
    },
    Comes {
        name: String,
    },
}

#[derive(Debug, Clone, Default)]
pub struct DeltaPlace {
    /// The names of the blocks around the attribute, and then its own. All come from the provider,
    /// and none from a user.
    pub attribute: Vec<String>,
    /// The keys that lead further, inside a map or a JSON or YAML text.
    pub keys: Vec<String>,
    /// The names of the list elements on the way. The next field, `inner`, holds these and the `keys` in path order.
    pub elements: Vec<String>,
    pub inner: Vec<String>,
    /// The innermost thing that `ignore_changes` can name.
    pub ignorable: String,
    pub ignorable_key: Option<String>,
    is_past_a_set: bool,
    pub is_in_a_text: bool,
    /// True inside a JSON or YAML string that is a map's entry, such as a file in a ConfigMap, or is a secret.
    /// No cloud fills in defaults there.
    is_the_users_text: bool,
}

struct DeltaWalk<'a> {
    change: &'a Change,
    found: Vec<Delta>,
    secret: RefCell<HashMap<Vec<String>, bool>>,
}

impl Change {
    /// Returns what this change undoes of the work done since `stored`.
    /// `stored` is what the state held before the refresh. For an import pass null, since the whole
    /// object was made elsewhere.
    pub fn deltas_since(&self, stored: &Value) -> Vec<Delta> {
        let mut walk = DeltaWalk {
            change: self,
            found: Vec::new(),
            secret: RefCell::default(),
        };
        for (name, live) in self.before.as_object().into_iter().flatten() {
            let wanted = with_unknowns(&self.after[name], &self.after_unknown[name]);
            if *live != wanted && *live != stored[name] {
                let [stored, live, wanted] = [&stored[name], live, &wanted].map(|side| opened(name, side));
                let versions = Diff {
                    stored: &stored,
                    before: &live,
                    after: &wanted,
                };
                walk.compare(&walk.attribute(&DeltaPlace::default(), name), versions);
            }
        }
        walk.found
    }

    /// Returns every difference that this change makes.
    pub fn deltas(&self) -> Vec<Delta> {
        self.deltas_since(&with_unknowns(&self.after, &self.after_unknown))
    }
}

impl DeltaPlace {
    pub fn names(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.attribute.iter().chain(&self.keys).map(String::as_str)
    }

    fn key(&self, name: &str) -> Self {
        let mut inner = self.clone();
        inner.keys.push(name.to_owned());
        inner.inner.push(name.to_owned());
        inner
    }
}

impl DeltaWalk<'_> {
    fn attribute(&self, around: &DeltaPlace, name: &str) -> DeltaPlace {
        if !around.keys.is_empty() || around.is_in_a_text || self.is_secret(around) {
            return around.key(name);
        }
        let mut inner = around.clone();
        inner.attribute.push(name.to_owned());
        match around.ignorable.as_str() {
            "" => inner.ignorable = name.to_owned(),
            outer if !around.is_past_a_set => inner.ignorable = format!("{outer}[0].{name}"),
            _ => {}
        }
        inner
    }

    /// True if the attribute at `place` is sensitive as a whole, in which case its keys are secret too.
    fn is_secret(&self, place: &DeltaPlace) -> bool {
        let look = || {
            !place.attribute.is_empty()
                && self
                    .change
                    .is_wholly_sensitive_at(&value::steps(&place.attribute.join(".")))
        };
        *self
            .secret
            .borrow_mut()
            .entry(place.attribute.clone())
            .or_insert_with(look)
    }

    fn add(&mut self, place: &DeltaPlace, kind: DeltaKind) {
        self.found.push(Delta {
            place: place.clone(),
            kind,
        });
    }

    fn compare(&mut self, place: &DeltaPlace, versions: Diff) {
        let Diff {
            stored,
            before: live,
            after: wanted,
        } = versions;
        let is_same =
            |other: &Value| live == other || !live.is_object() && !live.is_array() && gist(live) == gist(other);
        if is_same(wanted) || is_same(stored) {
            return;
        }
        let all_are = |is_kind: fn(&Value) -> bool| {
            is_kind(live) && (is_kind(wanted) || is_unset(wanted) || is_unknown(wanted))
                || is_unset(live) && is_kind(wanted)
        };
        if all_are(|side| inside_text(side).is_some()) {
            let inner = DeltaPlace {
                is_in_a_text: true,
                is_the_users_text: !place.keys.is_empty() || self.is_secret(place),
                ..place.clone()
            };
            self.compare(&inner, versions.inside_texts());
        } else if (live.is_array() || wanted.is_array()) && !is_reworded(place, versions) {
            self.lists(place, versions);
        } else if all_are(|side| side.is_object() && inside_text(side).is_none()) {
            self.objects(place, versions, false);
        } else if gist(live) != gist(wanted) && gist(live) != gist(stored) {
            let [stored, live, wanted] = [stored, live, wanted].map(plain);
            self.add(place, DeltaKind::Changes { stored, live, wanted });
        }
    }

    /// Compares two blocks or maps.
    /// A block has all its attributes, if only as null; a map has only the keys that are set.
    fn objects(&mut self, place: &DeltaPlace, versions: Diff, is_a_block: bool) {
        let Diff {
            stored,
            before: live,
            after: wanted,
        } = versions;
        let is_a_map = place.is_in_a_text
            || !is_a_block && (wanted.is_object() || children(live).iter().all(|(_, entry)| entry.is_string()));
        for (name, presence, inner) in versions.entries() {
            let is_set = !is_unset(inner.before)
                || scalar_text(inner.before).is_some() && (!place.is_in_a_text || place.is_the_users_text);
            let is_new = stored.get(name).is_none() || is_unknown(stored);
            if is_a_map && is_set && is_new && presence == Presence::Dropped {
                let mut place = place.clone();
                if place.keys.is_empty() && !place.is_past_a_set && !place.is_in_a_text && !self.is_secret(&place) {
                    place.ignorable_key = Some(name.clone());
                }
                self.add(
                    &place,
                    DeltaKind::Leaves {
                        name: name.clone(),
                        entry: plain(inner.before),
                        is_certain: !is_unknown(wanted),
                    },
                );
            } else if is_a_block {
                self.compare(&self.attribute(place, name), inner);
            } else {
                self.compare(&place.key(name), inner);
            }
        }
    }

    fn lists(&mut self, place: &DeltaPlace, versions: Diff) {
        let [stored, live, wanted] = [versions.stored, versions.before, versions.after].map(List::new);
        let is_one_block = [&stored, &live, &wanted].iter().all(|list| list.elements.len() <= 1)
            && !place.is_in_a_text
            && !self.change.knowledge().is_a_collection(&place.attribute.join("."));
        let touched: Vec<&Value> = live.without(&wanted).filter(|element| !stored.has(element)).collect();
        let [mut were, mut will_be] = [&stored, &wanted].map(|other| other.partners(&touched, &live));
        let is_certain = !is_unknown(versions.after) && wanted.unknowns() < live.without(&wanted).count();
        let namesakes = live.elements.iter().counts_by(|element| block_name(element));
        let name_of = |element: &Value| match block_name(element) {
            Some(name)
                if is_well_named(element) && namesakes.get(&Some(name.clone())).is_none_or(|count| *count == 1) =>
            {
                name
            }
            _ => scalars(&without_unset(&plain(element)))
                .into_iter()
                .filter(|text| *text != UNKNOWN)
                .dedup()
                .join(" "),
        };
        for (index, &element) in touched.iter().enumerate() {
            // A lone block such as `sku { name = "Basic" }` is a setting, which is compared attribute by attribute.
            // A block with a `value`, such as `env { name = "A", value = "1" }`, is an entry of a collection, which
            // comes or leaves as a whole. A block that the state did not have is an entry too if it names another
            // object, as `load_balancer { target_group_arn = ... }` does.
            let is_a_setting = is_one_block
                && element.is_object()
                && element.get("value").is_none()
                && (!stored.elements.is_empty()
                    || self.change.importing && !wanted.elements.is_empty()
                    || !names_something(element));
            let only = |list: &List| list.elements.first().filter(|_| is_a_setting).map(|&only| only.clone());
            let was = were.remove(&index).or(only(&stored));
            let stands_for_it = |other: &Value| was.is_some() || self.adopts(other, element);
            let successor = will_be.remove(&index).filter(stands_for_it).or(only(&wanted));
            if was.is_none() && successor.is_none() && !is_a_setting {
                if !element.as_str().is_some_and(|text| wanted.has_a_pattern_for(text)) {
                    self.add(
                        place,
                        DeltaKind::Leaves {
                            name: name_of(element),
                            entry: plain(element),
                            is_certain,
                        },
                    );
                }
                continue;
            }
            let mut inner = place.clone();
            inner.is_past_a_set |= !is_one_block || successor.is_none() || inside_text(element).is_some();
            let name = block_name(element).filter(|_| !is_a_setting);
            inner.elements.extend(name.clone());
            inner.inner.extend(name);
            let absent = if is_unknown(versions.after) {
                versions.after
            } else {
                &Value::Null
            };
            let versions = Diff {
                stored: &was.unwrap_or_default(),
                before: element,
                after: successor.as_ref().unwrap_or(absent),
            };
            match inside_text(element) {
                Some(_) => self.compare(&inner, versions),
                None => self.objects(&inner, versions, true),
            }
        }
        let returning: Vec<&Value> = wanted.without(&live).filter(|element| stored.has(element)).collect();
        let in_place = live.partners(&returning, &wanted);
        for (index, element) in returning.into_iter().enumerate() {
            let is_the_setting = is_one_block && element.is_object() && !live.elements.is_empty();
            if !in_place.contains_key(&index) && !is_the_setting {
                self.add(place, DeltaKind::Comes { name: name_of(element) });
            }
        }
    }

    /// True if `wanted`, a block in the configuration, is a version of the block that somebody has `added` outside
    /// Terraform. False if it is an unrelated block that takes the added block's place.
    fn adopts(&self, wanted: &Value, added: &Value) -> bool {
        let (ours, theirs) = (leaves(wanted), leaves(added));
        let has_its_name = is_well_named(added) && block_name(wanted) == block_name(added);
        // Whoever imports an object writes its blocks to match the real ones, so there sharing most values is enough.
        let is_alike = 2 * ours.intersection(&theirs).count() > ours.len().max(theirs.len());
        inside_text(added).is_some()
            || ours.is_subset(&theirs)
            || theirs.is_subset(&ours)
            || has_its_name && added.get("value").is_some()
            || self.change.importing && (has_its_name || is_alike)
    }
}

/// True for a list such as `args` whose words were edited in place, which counts as one changed value.
fn is_reworded(
    place: &DeltaPlace,
    Diff {
        stored, before: live, ..
    }: Diff,
) -> bool {
    let is_ordered = place
        .names()
        .next_back()
        .is_some_and(|name| ["args", "command", "entrypoint", "layers"].contains(&name));
    is_ordered && elements_of(stored).len() == elements_of(live).len()
}

/// True if the block has a name, an id or an address of its own, and not only switches, numbers and words.
fn names_something(block: &Value) -> bool {
    let mut texts = children(block).into_iter().filter_map(|(_, field)| field.as_str());
    block_name(block).is_some() || texts.any(|text| text.contains(['/', ':', '-', '@', '.']))
}

/// One version of a list or a set.
struct List<'a> {
    elements: Vec<&'a Value>,
    gists: HashSet<String>,
    patterns: Vec<&'a str>,
}

impl<'a> List<'a> {
    fn new(value: &'a Value) -> Self {
        let elements = elements_of(value).iter().filter(|_| !is_unknown(value));
        let (elements, gists) = elements
            .map(|element| (element, gist(element)))
            .filter(|(_, gist)| !gist.is_empty())
            .unzip();
        let patterns = elements_of(value)
            .iter()
            .filter_map(Value::as_str)
            .filter(|text| text.ends_with('*'));
        Self {
            elements,
            gists,
            patterns: patterns.take(MOST_COMPARED).collect(),
        }
    }

    fn has(&self, element: &Value) -> bool {
        self.gists.contains(&gist(element))
    }

    fn without(&self, other: &Self) -> impl Iterator<Item = &'a Value> {
        self.elements.iter().copied().filter(|element| !other.has(element))
    }

    /// True if a wildcard in this list covers the text, as `s3:*` covers `s3:GetObject`, so that nothing is taken away.
    fn has_a_pattern_for(&self, text: &str) -> bool {
        self.patterns.iter().any(|pattern| wildcard_match(pattern, text))
    }

    fn unknowns(&self) -> usize {
        let is_open = |element: &&&Value| holds_an_unknown(element) && block_name(element).is_none();
        self.elements.iter().filter(is_open).count()
    }

    /// Maps the index of each of `blocks`, which come from `other`, to its counterpart in this list.
    fn partners(&self, blocks: &[&Value], other: &List) -> HashMap<usize, Value> {
        let name = |block: &Value| Some(block_name(block)?.to_lowercase());
        let ours = self.elements.iter().copied().into_group_map_by(|block| name(block));
        let theirs = other.elements.iter().counts_by(|block| name(block));
        let mut merged = HashMap::default();
        let mut found = HashMap::default();
        let mut unpaired = Vec::new();
        for (index, &block) in blocks.iter().enumerate().filter(|(_, block)| block.is_object()) {
            let own = name(block);
            let Some(namesakes) = ours.get(&own).filter(|_| own.is_some()) else {
                unpaired.push(index);
                continue;
            };
            // Clouds merge and split blocks that share a name, such as the rules for one port. So such blocks are
            // merged before they are compared.
            let all: &Value = merged.entry(own.clone()).or_insert_with(|| merge(namesakes));
            if namesakes.len() == 1 && theirs[&own] == 1
                || namesakes.len() <= MOST_COMPARED && (namesakes.len() >= theirs[&own] || describes(block, all))
            {
                found.insert(index, all.clone());
            }
        }
        let spare: Vec<&Value> = self.without(other).filter(|block| block.is_object()).collect();
        if unpaired.len().max(spare.len()) <= MOST_COMPARED {
            let (leaves, spare_leaves) = (
                unpaired
                    .iter()
                    .map(|&index| (index, name(blocks[index]), leaves(blocks[index])))
                    .collect_vec(),
                spare.iter().map(|block| (name(block), leaves(block))).collect_vec(),
            );
            let pairs = leaves.iter().cartesian_product(spare_leaves.iter().enumerate());
            // Blocks with different names are only paired if nothing but `Sid` differs, which just
            // labels an IAM statement.
            let is_a_label = |leaf: &String| leaf.starts_with("Sid.");
            let pairs = pairs.filter(|((_, name, own), (_, (other_name, other)))| {
                name.is_none() || other_name.is_none() || own.symmetric_difference(other).all(is_a_label)
            });
            let mut taken = HashSet::default();
            for ((index, ..), (number, _)) in
                pairs.sorted_by_cached_key(|((.., own), (_, (_, other)))| own.symmetric_difference(other).count())
            {
                if !found.contains_key(index) && taken.insert(number) {
                    found.insert(*index, spare[number].clone());
                }
            }
        }
        found
    }
}

/// Merges blocks into the first one, joining their lists and filling in its unset fields.
fn merge(blocks: &[&Value]) -> Value {
    let mut all = blocks[0].clone();
    for (name, field) in blocks[1..].iter().filter_map(|block| block.as_object()).flatten() {
        if let (Some(items), Some(more)) = (all[name].as_array_mut(), field.as_array()) {
            items.extend(more.iter().cloned());
        } else if is_unset(&all[name]) {
            all[name] = field.clone();
        }
    }
    all
}

/// True if `whole` has every known value that `part` sets.
fn describes(part: &Value, whole: &Value) -> bool {
    leaves(part).is_subset(&leaves(whole))
}

/// Returns each scalar that is set and known, after the names that lead to it, as in `ingress.from_port.443`.
fn leaves(value: &Value) -> HashSet<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(leaves).collect(),
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(name, field)| leaves(field).into_iter().map(move |leaf| format!("{name}.{leaf}")))
            .collect(),
        scalar if is_unset(scalar) || is_unknown(scalar) => HashSet::default(),
        scalar => HashSet::from_iter([gist(scalar)]),
    }
}

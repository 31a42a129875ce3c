//! One harm that an update, a create or an action does to an attribute.

use serde_json::Value;

use crate::core::effect::Tier;
use crate::model::Address;

#[derive(Debug, Clone)]
pub struct Harm {
    /// The attribute's dotted path, without indexes.
    pub attribute: String,
    /// The name of the list element that is harmed, such as a rule's id.
    pub element: Option<String>,
    pub difference: Difference,
    /// What follows from the harm, in words.
    pub message: Option<String>,
    /// The id of the watch (the check on an attribute) that found the harm. `source` is that watch's source.
    pub watch: Option<String>,
    pub source: Option<String>,
    /// The harm's tier, if that is not the usual one for its effect.
    pub tier: Option<Tier>,
    /// True if `profile = "quiet"` lets this harm pass without consent.
    pub is_disposable: bool,
    pub keep: Option<Keep>,
    /// Another resource in the same state that declares the removed entry, and so will bring it back.
    pub owner: Option<Address>,
    /// True if what is lost was made outside this configuration. The backup keeps such values.
    pub undoes_others_work: bool,
}

/// What to put in the object's block to avoid a harm.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Keep {
    Line(String),
    /// Add `ignore_changes` for a value, or for one key of it.
    Ignoring {
        path: String,
        key: Option<String>,
    },
}

#[derive(Debug, Clone)]
pub enum Difference {
    /// The value changes. `after` is `None` if the new value is unknown.
    Value {
        before: Value,
        after: Option<Value>,
    },
    /// The elements with these names leave a collection.
    ElementsLeave(Vec<String>),
    ElementsCome(Vec<String>),
    /// An expiry rule is new or wider. The text gives its terms in a few words.
    NewExpiry(String),
    /// The new value, or a part of it, is not known until the apply.
    Unknown,
    /// The value changes, and the plan's text does not show how.
    Unread,
    /// The change overwrites a setting that the object at this address holds now.
    Overwrites(String),
    /// A create or an action does the harm by itself, whatever its values.
    Itself,
}

impl Difference {
    /// Merges `other` into this difference if both are of one kind that can be merged. Returns true if it did.
    pub fn take_in(&mut self, other: &Self) -> bool {
        match (self, other) {
            (Self::ElementsLeave(names), Self::ElementsLeave(more))
            | (Self::ElementsCome(names), Self::ElementsCome(more)) => {
                names.extend(more.iter().cloned());
                true
            }
            (own, other) => matches!((own, other), (Self::Unknown, Self::Unknown)),
        }
    }
}

impl Harm {
    /// `id` is what a report cites, and what a rule's `ignore` names.
    pub fn new(id: Option<&str>, attribute: &str, difference: Difference, message: Option<&str>) -> Self {
        Self {
            attribute: attribute.to_owned(),
            element: None,
            difference,
            message: message.map(str::to_owned),
            watch: id.map(str::to_owned),
            source: None,
            tier: None,
            is_disposable: false,
            keep: None,
            owner: None,
            undoes_others_work: false,
        }
    }
}

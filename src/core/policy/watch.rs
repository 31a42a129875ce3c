//! Watches: which changes to which attributes do harm. The built-in ones are in `detect/watches/built_in/`.
//!
//! A policy's `[[watch]]` tables are read into the same type. Its comments go into `docs/reference/policy-keys.md`.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::core::effect::Effect;
use crate::model::{Condition, Pattern, is_path};

/// `[[watch]]`
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Watch {
    /// The name that reports cite and `ignore` takes. A built-in watch keeps its id for ever.
    pub id: Option<String>,
    /// The page of documentation that the watch is based on.
    pub source: Option<String>,
    /// The selectors of the objects. They follow `moved` blocks.
    #[serde(rename = "match")]
    pub selectors: Vec<String>,
    /// A path without indexes, such as `settings.backup_configuration.enabled`. It passes through blocks, lists, maps
    /// and JSON strings, and may end in a map key with dots.
    pub attribute: String,
    /// More attributes that are compared in the same way.
    #[serde(default)]
    pub also: Vec<String>,
    /// The kind of change that does harm, such as `falls`.
    pub when: When,
    /// `lose`, `stop` or `disarm`.
    pub effect: Effect,
    /// Says what happens to the object.
    pub message: Option<String>,
    /// A line for the object's block that avoids the harm.
    pub keep: Option<String>,
    /// Conditions on the object after the change.
    #[serde(default, rename = "if")]
    pub if_after: Vec<Condition>,
    /// Conditions on the object before the change.
    #[serde(default)]
    pub if_before: Vec<Condition>,
    /// The attributes that tell a list's elements apart, such as `["name"]`.
    #[serde(default)]
    pub key: Vec<String>,
    /// The provider's value where the attribute or its block is absent.
    pub unset: Option<Value>,
    /// For a setting of another object, the attribute that names that object. Creating the setting then counts as a
    /// change, unless the plan creates the object too.
    pub on_create: Option<String>,
    /// With `changes`, a pattern for the old value.
    pub from: Option<Pattern>,
    /// With `changes`, a pattern for the new value.
    pub to: Option<Pattern>,
    /// With `falls`, a pattern for the values that mean "without end".
    pub forever: Option<Pattern>,
    /// Conditions on an element of the list, or on `value` if the element is a plain value.
    #[serde(default, rename = "where")]
    pub if_element: Vec<Condition>,
    /// The attribute of an element that holds more elements of its kind.
    pub nested: Option<String>,
    /// In an expiry rule, the paths of the age or count beyond which things go. A rule that sets none deletes nothing.
    #[serde(default)]
    pub age: Vec<String>,
    /// In an expiry rule, the paths of the prefixes of which a thing needs one. None means all things.
    #[serde(default)]
    pub prefix: Vec<String>,
    /// In an expiry rule, the paths of the values of which a thing needs one. None, or `ANY`, means all things.
    #[serde(default)]
    pub one_of: Vec<String>,
    /// In an expiry rule, the paths of the tags of which a thing needs all.
    #[serde(default)]
    pub all_of: Vec<String>,
    /// In an expiry rule, the paths of other lower bounds, as numbers, durations or dates.
    #[serde(default)]
    pub at_least: Vec<String>,
    /// In an expiry rule, the paths of other upper bounds.
    #[serde(default)]
    pub at_most: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum When {
    Changes,
    SwitchesOff,
    SwitchesOn,
    Falls,
    FallsToZero,
    LosesElement,
    LosesForeignElement,
    GainsElement,
    ExpiresMore,
    TakesOver,
    Wipes,
    Runs,
}

impl Watch {
    /// Rejects whatever could keep the watch from ever firing, since a protection must not fail in silence.
    pub fn validate(&self) -> Result<()> {
        ensure!(
            !self.selectors.is_empty(),
            "this watch can match nothing, because `match` is empty"
        );
        ensure!(
            matches!(self.effect, Effect::Lose | Effect::Stop | Effect::Disarm),
            "the effect of a watch is lose, stop or disarm"
        );
        for path in [&self.attribute]
            .into_iter()
            .chain(&self.also)
            .chain(&self.key)
            .chain(&self.on_create)
            .chain(self.expiry_paths())
        {
            ensure!(
                is_path(path),
                "`{path}` is not a path: give names joined by dots, without indexes"
            );
        }
        let is_about_elements = matches!(
            self.when,
            When::LosesElement | When::LosesForeignElement | When::GainsElement
        );
        let is_expiry = self.when == When::ExpiresMore;
        let strays = [
            (
                "`from` or `to`",
                (self.from.is_some() || self.to.is_some()) && self.when != When::Changes,
            ),
            (
                "`forever`",
                self.forever.is_some() && !matches!(self.when, When::Falls | When::FallsToZero),
            ),
            (
                "`also`",
                !self.also.is_empty()
                    && (is_about_elements
                        || is_expiry
                        || matches!(self.when, When::TakesOver | When::Wipes | When::Runs)),
            ),
            ("`nested`", self.nested.is_some() && !is_about_elements),
            (
                "`where`",
                !self.if_element.is_empty() && !is_about_elements && !is_expiry,
            ),
            (
                "a key for expiry rules",
                self.expiry_paths().next().is_some() && !is_expiry,
            ),
        ];
        for (keys, is_stray) in strays {
            ensure!(!is_stray, "{keys} means nothing with when = \"{}\"", self.when);
        }
        Ok(())
    }

    /// The paths inside one expiry rule.
    pub fn expiry_paths(&self) -> impl Iterator<Item = &String> {
        [
            &self.age,
            &self.prefix,
            &self.one_of,
            &self.all_of,
            &self.at_least,
            &self.at_most,
        ]
        .into_iter()
        .flatten()
    }
}

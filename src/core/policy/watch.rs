//! Watches: which changes to which attributes do harm. The built-in ones are in `detect/watches/built_in/`.
//!
//! A policy's `[[watch]]` tables are read into the same type. `docs/watches.md` describes each key.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::core::effect::Effect;
use crate::model::{Condition, Pattern, is_path};

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Watch {
    /// The id that reports cite and `ignore` names. A built-in watch keeps its id for ever.
    pub id: Option<String>,
    /// The page of documentation that the watch is based on.
    pub source: Option<String>,
    #[serde(rename = "match")]
    pub selectors: Vec<String>,
    pub attribute: String,
    /// More attributes that are compared in the same way.
    #[serde(default)]
    pub also: Vec<String>,
    pub when: When,
    pub effect: Effect,
    pub message: Option<String>,
    /// A line for the object's block that avoids the harm.
    pub keep: Option<String>,
    #[serde(default, rename = "if")]
    pub if_after: Vec<Condition>,
    #[serde(default)]
    pub if_before: Vec<Condition>,
    #[serde(default)]
    pub key: Vec<String>,
    pub unset: Option<Value>,
    pub on_create: Option<String>,
    pub from: Option<Pattern>,
    pub to: Option<Pattern>,
    pub forever: Option<Pattern>,
    #[serde(default, rename = "where")]
    pub if_element: Vec<Condition>,
    pub nested: Option<String>,
    #[serde(default)]
    pub age: Vec<String>,
    #[serde(default)]
    pub prefix: Vec<String>,
    #[serde(default)]
    pub one_of: Vec<String>,
    #[serde(default)]
    pub all_of: Vec<String>,
    #[serde(default)]
    pub at_least: Vec<String>,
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

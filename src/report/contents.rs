//! The one value behind the text, the Markdown and the JSON of a judged plan. It holds words and plain data, and no layout.

use std::cell::LazyCell;

use serde::Serialize;
use serde_json::Value;

use crate::core::{Effect, Outcome, PlanId, Tier};

/// A plan can lose thousands of objects, of which a screen shows a few. So the words are only made when they are asked for.
pub type Lazy<'a, T> = LazyCell<T, Box<dyn FnOnce() -> T + 'a>>;

pub struct Report<'a> {
    pub state: Option<String>,
    pub account: Option<String>,
    pub plan_id: PlanId,
    pub outcome: Outcome,
    /// What the plan does, such as "this plan destroys 3 objects".
    pub headline: String,
    /// True if every object is to be listed, also those that need no consent.
    pub is_full: bool,
    /// Where the whole run is wrong, these lines say what shows that and what the plan would change.
    pub evidence: Vec<Line>,
    /// Each hazard of each object, with the critical ones first.
    pub objects: Vec<ReportedObject<'a>>,
    /// The same objects by their causes, with the most dangerous first.
    pub losses: Lazy<'a, Vec<LossLine<'a>>>,
    /// What is destroyed without consent, such as "destroys 2 objects that the policy lets pass: a, b".
    pub routine: Option<String>,
    /// One line for each thing that passes but is worth knowing.
    pub notices: Lazy<'a, Vec<String>>,
    /// The doubts about the whole plan, which follow the losses.
    pub closing: Vec<String>,
    pub full_list_command: Option<String>,
    /// The summary that stands in the place of the losses where nothing needs consent.
    pub summary: Lazy<'a, Option<String>>,
    /// The harmless changes of a plan that needs consent for others.
    pub other_changes: Lazy<'a, String>,
    /// What an apply of this plan would do, and the ways through.
    pub forecast: Lazy<'a, String>,
    /// The `file:line` of the policy's `approved` list if there is one, and the text to paste that approves this plan.
    pub approval: Option<(Option<String>, String)>,
    pub details: Lazy<'a, Details>,
}

pub struct ReportedObject<'a> {
    pub address: &'a str,
    pub deposed: Option<&'a str>,
    /// The address, with the deposed key where there is one.
    pub label: String,
    pub resource: String,
    pub effect: Effect,
    /// True for Terraform's own delete, replace or forget.
    pub is_an_action: bool,
    pub tier: Tier,
    pub is_allowed: bool,
    /// True if an override covers this object, though the plan is refused for another.
    pub is_the_exception: bool,
    pub harms: Lazy<'a, Vec<ReportedHarm>>,
}

/// An entry of `hazards` in JSON.
#[derive(Clone, Serialize)]
pub struct ReportedHarm {
    pub address: String,
    pub effect: Effect,
    pub attribute: String,
    pub tier: Tier,
    pub allowed: bool,
    pub reason: String,
    pub watch: Option<String>,
    pub source: Option<String>,
}

/// Objects that meet the same fate for the same reason, and so share a line.
pub struct LossLine<'a> {
    /// The most dangerous comes first. All have the same tier.
    pub objects: Vec<ReportedObject<'a>>,
    /// The words that follow their names, such as "is deleted, with every item in the table".
    pub fate: Lazy<'a, String>,
    /// The lines that say why, which even the shortest report shows.
    pub because: Lazy<'a, Vec<String>>,
    /// What else there is to know, which only the whole report shows.
    pub notes: Lazy<'a, Vec<String>>,
    pub advice: Lazy<'a, Vec<Line>>,
    /// The cause in a few words, without the objects' names.
    pub title: Lazy<'a, String>,
}

#[derive(Clone)]
pub enum Line {
    Prose(String),
    /// A command or a line of HCL. It is never wrapped, so that it can be copied.
    Code(String),
}

/// The keys of the JSON that say in data what the text says in sentences.
#[derive(Serialize)]
pub struct Details {
    pub situation: Vec<Value>,
    pub causes: Vec<Value>,
    pub moves: Vec<[String; 2]>,
    pub candidates: Vec<[String; 2]>,
    pub ambiguous: Vec<String>,
    pub retypes: Vec<Value>,
    pub transfers: Vec<Value>,
    pub arrivals: Vec<Value>,
    pub snapshots: Vec<String>,
    pub saveable: Vec<String>,
    pub skipped: Vec<Value>,
    pub readers: Value,
    pub unchecked: Vec<String>,
}

pub fn lazy<'a, T>(make: impl FnOnce() -> T + 'a) -> Lazy<'a, T> {
    LazyCell::new(Box::new(make))
}

impl Report<'_> {
    /// Returns "s3 acme-tfstate/prod/data.tfstate, account 111122223333". Plan JSON names no state.
    pub fn place(&self) -> Option<String> {
        let state = self.state.clone()?;
        Some(
            self.account
                .as_ref()
                .map_or(state.clone(), |account| format!("{state}, {account}")),
        )
    }

    pub fn has_something_to_say(&self) -> bool {
        !self.objects.is_empty() || !self.notices.is_empty()
    }
}

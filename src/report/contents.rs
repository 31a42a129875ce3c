//! `Report` is the one value from which the text, the Markdown and the JSON of a judged plan are rendered.
//! It holds words and plain data, and no layout.

use std::cell::LazyCell;

use serde::Serialize;
use serde_json::Value;

use crate::core::{Effect, Outcome, PlanId, Tier};

/// A `Lazy` value is only made when it is first read. A plan can lose thousands of objects, of which a screen shows a
/// few, so most of the words are never needed.
pub type Lazy<'a, T> = LazyCell<T, Box<dyn FnOnce() -> T + 'a>>;

pub struct Report<'a> {
    pub state: Option<String>,
    pub account: Option<String>,
    pub plan_id: PlanId,
    pub outcome: Outcome,
    /// The headline says what the plan does, such as "this plan destroys 3 objects".
    pub headline: String,
    /// True if every object is to be listed, also those that need no consent.
    pub is_full: bool,
    /// If the whole run is wrong, as in the wrong account, these lines give the signs and what the plan would change.
    pub evidence: Vec<Line>,
    /// This list has one entry for each hazard of each object, with the critical ones first.
    pub objects: Vec<ReportedObject<'a>>,
    /// These lines group the objects by what happens to them and why, with the most dangerous first. Unless the report
    /// is full, they leave out what needs no consent.
    pub losses: Lazy<'a, Vec<LossLine<'a>>>,
    /// This phrase names what is destroyed or forgotten but needs no consent, as in "destroys 2
    /// objects that the policy lets pass: a, b".
    pub routine: Option<String>,
    /// Each notice is one line about something that passes but is worth knowing.
    pub notices: Lazy<'a, Vec<String>>,
    /// These lines follow the losses, and raise doubts about the plan as a whole.
    pub closing: Vec<String>,
    pub full_list_command: Option<String>,
    /// The summary is shown in place of the losses if nothing needs consent.
    pub summary: Lazy<'a, Option<String>>,
    /// This text lists the harmless changes of a plan whose other changes need consent.
    pub other_changes: Lazy<'a, String>,
    /// The forecast says whether tfguard would let an apply of this plan through, and how to get a
    /// refused apply through.
    pub forecast: Lazy<'a, String>,
    /// This pair holds the `file:line` of the policy's `approved` list, if there is one, and the text to paste into the
    /// policy to approve this plan.
    pub approval: Option<(Option<String>, String)>,
    pub details: Lazy<'a, Details>,
}

pub struct ReportedObject<'a> {
    pub address: &'a str,
    pub deposed: Option<&'a str>,
    /// The label is the address, with the deposed key if there is one.
    pub label: String,
    pub resource: String,
    pub effect: Effect,
    /// True if the hazard is Terraform's own delete, replace or forget, and not a harmful update or the like.
    pub is_an_action: bool,
    pub tier: Tier,
    pub is_allowed: bool,
    /// True if an override covers this object, though the plan is refused for another.
    pub is_the_exception: bool,
    pub harms: Lazy<'a, Vec<ReportedHarm>>,
}

/// A `ReportedHarm` is one entry of the `hazards` list in the JSON.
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

/// A `LossLine` holds objects that meet the same fate for the same reason, and so share a line of the report.
pub struct LossLine<'a> {
    /// The objects all have the same tier, and the most dangerous comes first.
    pub objects: Vec<ReportedObject<'a>>,
    /// The fate is the words that follow the objects' names, such as "is deleted, with every item in the table".
    pub fate: Lazy<'a, String>,
    /// These lines give the cause. A brief report shows them too.
    pub because: Lazy<'a, Vec<String>>,
    /// The notes add to the cause. A brief report leaves them out.
    pub notes: Lazy<'a, Vec<String>>,
    pub advice: Lazy<'a, Vec<Line>>,
    /// The title gives the cause in a few words, for the table of many roots. It may name the objects.
    pub title: Lazy<'a, String>,
}

#[derive(Clone)]
pub enum Line {
    Prose(String),
    /// This line is a command or a line of HCL. It is never wrapped, so that it can be copied.
    Code(String),
}

/// `Details` holds the keys of the JSON that give as data what the text says in sentences.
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
    pub environment: Option<String>,
    /// The value for `TFGUARD_ALLOW` that lets this refused plan through, if there is such a value.
    pub allow: Option<String>,
    pub looser: Vec<String>,
}

pub fn lazy<'a, T>(make: impl FnOnce() -> T + 'a) -> Lazy<'a, T> {
    LazyCell::new(Box::new(make))
}

impl Report<'_> {
    /// Returns the state and its account, such as "s3 acme-tfstate/prod/data.tfstate, account 111122223333".
    /// It returns `None` if the state is not known, as for plan JSON, which names none.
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

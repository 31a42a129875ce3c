//! Selectors: how an override or a rule says which objects it means.
//!
//! A selector that cannot match anything is an error, since it would switch a protective rule off in silence.

use anyhow::{Result, anyhow};

use crate::core::effect::Tier;
use crate::core::plan_id::PlanId;
use crate::core::state_name::{BINDING_DIGITS, StateName};
use crate::model::{Address, Key, Segment, TypeKnowledge, parse_module_path, printable, segments, wildcard_match};

const SYNTAX: &str = "A selector is a type (aws_ebs_volume), an address (module.eks, aws_vpc.main), \
    either with * as a wildcard, tier:critical, or plan:PLAN_ID";

/// A wildcard is tried on an address with and without each instance key, as in `a.b[0]` and `a.b`. Each key doubles the
/// number of spellings, so only this many keys are tried both ways.
const MOST_OPTIONAL_KEYS: usize = 6;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selector {
    pub text: String,
    form: Form,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Form {
    Type,
    Resource(Vec<Segment>),
    Module(Vec<Segment>),
    /// For a selector `P`, three patterns: `P` itself, `P[*` for its instances, and `P.*` for a module's contents.
    Wildcard([String; 3]),
    Critical,
    Plan,
}

/// What a selector is tried against.
#[derive(Clone)]
pub struct Subject<'a> {
    /// The object's address, as Terraform writes it.
    pub text: String,
    pub resource_type: &'a str,
    pub tier: Tier,
    segments: Vec<Segment>,
}

impl<'a> Subject<'a> {
    pub fn new(address: &'a Address, tier: Tier) -> Self {
        let (text, segments) = (address.to_string(), address.segments());
        Self {
            text,
            resource_type: &address.resource_type,
            tier,
            segments,
        }
    }

    /// Returns every name in the address. A type or address selector can only match if its `index_name` is among them.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.segments.iter().map(|segment| segment.name.as_str())
    }

    fn spellings_without_keys(&self) -> Vec<String> {
        let mut spellings = vec![String::new()];
        for segment in &self.segments {
            let keyed = spellings.iter().map(|start| format!("{start}.{segment}"));
            let may_branch = segment.key.is_some() && spellings.len() < 1 << MOST_OPTIONAL_KEYS;
            let bare = spellings.iter().map(|start| format!("{start}.{}", segment.name));
            spellings = if may_branch {
                keyed.chain(bare).collect()
            } else {
                bare.collect()
            };
        }
        spellings.into_iter().map(|spelling| spelling[1..].to_owned()).collect()
    }
}

impl Selector {
    /// Parses a list of selectors. Commas separate them, except inside a quoted key.
    pub fn parse_list(list: &str) -> Result<Vec<Self>> {
        let mut quotes = Quotes::default();
        let words = list.split(|c| !quotes.cover(c) && c == ',');
        words
            .map(str::trim)
            .filter(|word| !word.is_empty())
            .map(Self::parse)
            .collect()
    }

    fn parse(text: &str) -> Result<Self> {
        let form = form_of(text).ok_or_else(|| anyhow!("`{}` is not a selector. {SYNTAX}", printable(text)))?;
        Ok(Self {
            text: text.to_owned(),
            form,
        })
    }

    pub fn matches(&self, subject: &Subject) -> bool {
        match &self.form {
            Form::Type => self.text == subject.resource_type,
            Form::Resource(wanted) | Form::Module(wanted) => {
                let last = wanted.len() - 1;
                leads(wanted, &subject.segments, |index, ours, theirs| {
                    ours == theirs || index == last && ours.is_none()
                })
            }
            Form::Critical => subject.tier == Tier::Critical,
            // An id stands for a whole plan, which `is_for_plan` tests.
            Form::Plan => false,
            Form::Wildcard(patterns) => {
                wildcard_match(&self.text, subject.resource_type)
                    || patterns.iter().any(|pattern| wildcard_match(pattern, &subject.text))
            }
        }
    }

    /// Like `matches`, but also after a module or resource has gained `count` or `for_each`, or lost `count`.
    /// Protective rules match in this way.
    pub fn matches_any_instance(&self, subject: &Subject) -> bool {
        let is_same_instance = |_, ours: Option<&Key>, theirs: Option<&Key>| {
            ours.is_none() || ours == theirs || ours == Some(&Key::Index(0)) && theirs.is_none()
        };
        match &self.form {
            Form::Resource(wanted) | Form::Module(wanted) => leads(wanted, &subject.segments, is_same_instance),
            Form::Wildcard(_) if self.matches(subject) => true,
            Form::Wildcard(patterns) if self.text.contains('.') => {
                let spellings = subject.spellings_without_keys();
                let matches = |pattern: &str| spellings.iter().any(|spelling| wildcard_match(pattern, spelling));
                patterns
                    .iter()
                    .any(|pattern| matches(pattern) || matches(&pattern.replace("[0]", "")))
            }
            _ => self.matches(subject),
        }
    }

    pub fn names_one_of(&self, addresses: &[Address]) -> bool {
        let mut managed = addresses.iter().filter(|address| !address.is_data);
        managed.any(|address| self.matches_any_instance(&Subject::new(address, Tier::Guarded)))
    }

    /// True if the selector could match some address that a `moved` block has taken this object from.
    pub fn may_have_matched(&self, subject: &Subject) -> bool {
        let is_related = |name: &str| {
            let former = TypeKnowledge::of(name);
            former.family() == TypeKnowledge::of(subject.resource_type).family()
                || former.successors().any(|successor| successor == subject.resource_type)
        };
        match &self.form {
            Form::Type => is_related(&self.text),
            Form::Resource(wanted) => is_related(&wanted[wanted.len() - 2].name),
            Form::Module(_) | Form::Wildcard(_) => true,
            Form::Critical | Form::Plan => false,
        }
    }

    /// True unless the selector matches the subject only through a module or a wildcard. Call this only for a selector
    /// that matches the subject.
    pub fn names(&self, subject: &Subject) -> bool {
        match self.form {
            Form::Module(_) => false,
            // A key may hold a literal star, as wildcard DNS names do.
            Form::Wildcard(_) => self.text == subject.text,
            _ => true,
        }
    }

    pub fn is_for_plan(&self, plan_id: &PlanId) -> bool {
        self.approved_id().and_then(plan_id_in).as_ref() == Some(plan_id)
    }

    /// Returns the `ID` of a `plan:ID` selector.
    pub fn approved_id(&self) -> Option<&str> {
        self.text.strip_prefix("plan:")
    }

    /// Returns a name that occurs in every address that the selector matches, if there is one.
    pub fn index_name(&self) -> Option<&str> {
        match &self.form {
            Form::Type => Some(&self.text),
            Form::Resource(wanted) | Form::Module(wanted) => wanted.last().map(|segment| segment.name.as_str()),
            _ => None,
        }
    }

    /// True if the selector picks objects by what they are called, and so can be misspelt.
    pub fn names_objects(&self) -> bool {
        !matches!(self.form, Form::Critical | Form::Plan)
    }

    /// Returns the selector without instance keys, since a configuration alone does not tell which keys there are.
    pub fn without_keys(&self) -> Self {
        let (mut quotes, mut in_key) = (Quotes::default(), false);
        let mut text = self.text.clone();
        text.retain(|c| {
            let is_quoted = quotes.cover(c);
            let is_dropped = in_key || c == '[';
            in_key = is_dropped && (is_quoted || c != ']');
            !is_dropped
        });
        Self::parse(&text).unwrap_or_else(|_| self.clone())
    }
}

/// Whether `address` starts with the names in `wanted`, with keys that `fit` at each index.
fn leads(wanted: &[Segment], address: &[Segment], fit: impl Fn(usize, Option<&Key>, Option<&Key>) -> bool) -> bool {
    let mut pairs = wanted.iter().zip(address).enumerate();
    wanted.len() <= address.len()
        && pairs.all(|(index, (ours, theirs))| {
            ours.name == theirs.name && fit(index, ours.key.as_ref(), theirs.key.as_ref())
        })
}

fn form_of(text: &str) -> Option<Form> {
    if text == "tier:critical" {
        return Some(Form::Critical);
    }
    if let Some(id) = text.strip_prefix("plan:") {
        return plan_id_in(id).map(|_| Form::Plan);
    }
    if !has_address_characters(text) {
        return None;
    }
    let is_switch = ["true", "false", "yes", "no", "on", "off", "all"].contains(&text.to_lowercase().as_str());
    if text.contains('*') {
        Some(Form::Wildcard(["", "[*", ".*"].map(|rest| format!("{text}{rest}"))))
    } else if !text.contains(['.', '[', ']', '"']) {
        (text.starts_with(char::is_alphabetic) && !is_switch).then_some(Form::Type)
    } else if parse_module_path(text).is_some() {
        segments(text).map(Form::Module)
    } else {
        Address::parse(text).map(|address| Form::Resource(address.segments()))
    }
}

/// False for spaces, invisible characters, and the `?`, `|` and `[a-z]` of other pattern languages.
fn has_address_characters(text: &str) -> bool {
    let (mut quotes, mut in_key) = (Quotes::default(), false);
    text.chars().all(|c| {
        if quotes.cover(c) {
            return true;
        }
        in_key = c == '[' || in_key && c != ']';
        if in_key {
            c.is_ascii_digit() || "[*".contains(c)
        } else {
            unicode_ident::is_xid_continue(c) || "-.*]".contains(c)
        }
    })
}

/// Tracks whether each character of a text is inside double quotes.
#[derive(Default)]
pub struct Quotes {
    is_open: bool,
    is_escaped: bool,
}

impl Quotes {
    /// Takes the next character, and returns true if it is a quote or lies between two.
    pub fn cover(&mut self, c: char) -> bool {
        let is_quote = c == '"' && !self.is_escaped;
        self.is_escaped = c == '\\' && !self.is_escaped;
        self.is_open ^= is_quote;
        self.is_open || is_quote
    }
}

/// The plan id in `ID`, `ID.2`, or either with `@STATE` after it.
pub fn plan_id_in(text: &str) -> Option<PlanId> {
    let (text, binding) = text
        .split_once('@')
        .map_or((text, None), |(text, binding)| (text, Some(binding)));
    let (id, repeat) = text.split_once('.').unwrap_or((text, "1"));
    let is_binding = |text: &str| text.len() == BINDING_DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    repeat
        .parse::<u32>()
        .ok()
        .and(PlanId::parse(id))
        .filter(|_| binding.is_none_or(is_binding))
}

/// True if the approval's id may be used on this state. An id without `@STATE` is for any state.
pub fn is_bound_to(id: &str, state: &StateName) -> bool {
    id.split_once('@')
        .is_none_or(|(_, binding)| state.binding().as_deref() == Some(binding))
}

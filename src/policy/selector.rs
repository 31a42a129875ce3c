//! Selectors: how an override or a rule says which objects it means.

use anyhow::{Result, anyhow};
use serde::Deserialize;

use super::Tier;
use crate::plan::address::parse_module_path;
use crate::plan::{Address, Change, Plan};
use crate::text::wildcard_match;

const SYNTAX: &str = "A selector is a type (aws_ebs_volume), an address (module.eks, aws_vpc.main), \
    either with * as a wildcard, tier:critical, or plan:PLAN_ID";

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Selector {
    pub text: String,
    form: Form,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Form {
    Type,
    Resource,
    Module,
    Wildcard,
    Critical,
    Plan,
}

/// What a selector is tried against.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub address: &'a str,
    pub resource_type: &'a str,
    pub tier: Tier,
    pub plan_id: &'a str,
}

impl<'a> Subject<'a> {
    pub fn new(change: &'a Change, tier: Tier, plan_id: &'a str) -> Self {
        Self { address: &change.name, resource_type: &change.address.resource_type, tier, plan_id }
    }
}

impl Selector {
    /// Splits on commas, except those inside a quoted key.
    pub fn parse_list(list: &str) -> Result<Vec<Self>> {
        let (mut quoted, mut escaped) = (false, false);
        let separates = |c: char| {
            quoted ^= c == '"' && !escaped;
            escaped = c == '\\' && !escaped;
            c == ',' && !quoted
        };
        let words = list.split(separates).map(str::trim).filter(|word| !word.is_empty());
        words.map(|word| Self::try_from(word.to_owned()).map_err(|problem| anyhow!(problem))).collect()
    }

    pub fn matches(&self, subject: Subject) -> bool {
        let Subject { address, resource_type, tier, plan_id } = subject;
        match self.form {
            Form::Type => self.text == resource_type,
            Form::Resource | Form::Module => self.is_prefix_of(address),
            Form::Critical => tier == Tier::Critical,
            Form::Plan => self.text.strip_prefix("plan:") == Some(plan_id),
            Form::Wildcard => {
                wildcard_match(&self.text, resource_type)
                    || ["", "[*", ".*"]
                        .iter()
                        .any(|children| wildcard_match(&format!("{}{children}", self.text), address))
            }
        }
    }

    /// As an override: a critical object has to be named, not swept up.
    pub fn allows(&self, subject: Subject) -> bool {
        let names_it = match self.form {
            Form::Module => false,
            // A key may hold a literal star, as wildcard DNS names do.
            Form::Wildcard => self.text == subject.address,
            _ => true,
        };
        self.matches(subject) && (names_it || subject.tier != Tier::Critical)
    }

    fn is_prefix_of(&self, address: &str) -> bool {
        address.strip_prefix(&self.text).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    }
}

pub fn is_plan_id(text: &str) -> bool {
    text.len() == Plan::ID_LENGTH && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

impl TryFrom<String> for Selector {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_switch = ["true", "false", "yes", "no", "on", "off", "all"].contains(&text.to_lowercase().as_str());
        let is_word =
            text.starts_with(char::is_alphabetic) && text.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-');
        let form = match text.as_str() {
            "tier:critical" => Form::Critical,
            id if id.strip_prefix("plan:").is_some_and(is_plan_id) => Form::Plan,
            other if other.contains('*') && !other.starts_with("plan:") && !other.starts_with("tier:") => {
                Form::Wildcard
            }
            _ if is_word && !is_switch => Form::Type,
            other if parse_module_path(other).is_some() => Form::Module,
            other if Address::parse(other).is_some() => Form::Resource,
            other => return Err(format!("`{other}` is not a selector. {SYNTAX}")),
        };
        Ok(Self { text, form })
    }
}

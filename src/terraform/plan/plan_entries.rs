//! The entries of `resource_changes` and the similar lists in plan JSON, and how each entry becomes a `Change`.

use std::borrow::Cow;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::core::{Change, Effect, Operation, Reason};
use crate::model::{Address, Step, ValuePath, value};

pub type Raw<'a> = Option<&'a RawValue>;

#[derive(Deserialize)]
pub struct PlanEntry<'a> {
    /// Terraform 0.15 leaves the address out of drift entries.
    #[serde(borrow, default)]
    pub address: Cow<'a, str>,
    pub previous_address: Option<String>,
    #[serde(rename = "type")]
    pub resource_type: Option<String>,
    pub deposed: Option<String>,
    pub action_reason: Option<String>,
    pub change: EntryValues<'a>,
}

#[derive(Deserialize)]
pub struct ActionInvocation<'a> {
    pub address: String,
    #[serde(rename = "type")]
    pub action_type: String,
    #[serde(borrow)]
    pub config_values: Raw<'a>,
    pub config_unknown: Raw<'a>,
    pub config_sensitive: Raw<'a>,
    pub lifecycle_action_trigger: Option<Trigger>,
}

#[derive(Deserialize)]
pub struct Trigger {
    pub triggering_resource_address: String,
}

#[derive(Deserialize)]
pub struct EntryValues<'a> {
    pub actions: Option<Vec<String>>,
    #[serde(borrow)]
    pub before: Raw<'a>,
    pub after: Raw<'a>,
    pub after_unknown: Raw<'a>,
    pub before_sensitive: Raw<'a>,
    pub after_sensitive: Raw<'a>,
    pub replace_paths: Raw<'a>,
    pub importing: Raw<'a>,
}

impl PlanEntry<'_> {
    fn operation(&self) -> Operation {
        let is = |wanted: &[&str]| self.change.actions.as_ref().is_some_and(|actions| actions == wanted);
        let known: [(&[&str], Operation); 11] = [
            (&["no-op"], Operation::NoOp),
            (&["create"], Operation::Create),
            (&["read"], Operation::Read),
            (&["open"], Operation::Read),
            (&["update"], Operation::Update),
            (&["delete"], Operation::Delete),
            (&["delete", "create"], Operation::DeleteThenCreate),
            (&["create", "delete"], Operation::CreateThenDelete),
            (&["forget"], Operation::Forget),
            (&["create", "forget"], Operation::CreateAndForget),
            (&["forget", "create"], Operation::CreateAndForget),
        ];
        known
            .iter()
            .find(|(actions, _)| is(actions))
            .map_or(Operation::Unknown, |&(_, operation)| operation)
    }

    pub fn outline_effect(&self) -> Option<Effect> {
        Change {
            operation: self.operation(),
            ..Change::default()
        }
        .effect()
    }

    /// Returns the change without its values.
    pub fn outline(&self) -> Change {
        // An address that we cannot take apart must still be judged.
        let mut address = Address::parse(&self.address).unwrap_or_else(|| Address {
            name: self.address.to_string(),
            ..Address::default()
        });
        if let Some(stated) = self
            .resource_type
            .as_ref()
            .filter(|stated| **stated != address.resource_type)
        {
            address.resource_type = stated.clone();
        }
        let operation = match self.operation() {
            // Early releases list the data sources that a destroy drops from the state.
            Operation::Delete if address.is_data => Operation::NoOp,
            operation => operation,
        };
        let reason = match self.action_reason.as_deref() {
            None => Reason::Unstated,
            Some("replace_because_tainted") => Reason::Tainted,
            Some("replace_by_request") => Reason::Requested,
            Some("replace_by_triggers") => Reason::Triggered,
            Some("read_because_dependency_pending") => Reason::DependencyPending,
            Some(_) => Reason::Other,
        };
        let (name, importing) = (self.address.to_string(), self.change.importing.is_some());
        let deposed = self.deposed.clone().filter(|key| !key.is_empty());
        Change {
            name,
            address,
            deposed,
            operation,
            reason,
            importing,
            ..Change::default()
        }
    }

    pub fn whole(&self) -> Result<Change> {
        let mut change = self.outline();
        self.change.fill(&mut change)?;
        Ok(change)
    }
}

impl ActionInvocation<'_> {
    pub fn as_change(&self) -> Result<Change> {
        // An action's address is like that of a resource, with `action.` before the type.
        let like_a_resource = self.address.replacen(
            &format!("action.{}.", self.action_type),
            &format!("{}.", self.action_type),
            1,
        );
        Ok(Change {
            name: self.address.clone(),
            address: Address {
                resource_type: self.action_type.clone(),
                ..Address::parse(&like_a_resource).unwrap_or_default()
            },
            operation: Operation::Invoke,
            after: parsed(self.config_values)?,
            after_unknown: parsed(self.config_unknown)?,
            before_sensitive: false.into(),
            after_sensitive: parsed(self.config_sensitive)?,
            ..Change::default()
        })
    }
}

impl EntryValues<'_> {
    pub fn fill(&self, change: &mut Change) -> Result<()> {
        change.before = parsed(self.before)?;
        change.after = parsed(self.after)?;
        change.after_unknown = parsed(self.after_unknown)?;
        change.before_sensitive = parsed(self.before_sensitive)?;
        change.after_sensitive = parsed(self.after_sensitive)?;
        change.replace_paths = parsed(self.replace_paths)?
            .as_array()
            .into_iter()
            .flatten()
            .map(path)
            .collect();
        change.replace_paths.sort();
        Ok(())
    }
}

pub fn parsed(raw: Raw) -> Result<Value> {
    raw.map_or(Ok(Value::Null), |raw| value::parse(raw.get()))
}

/// Converts one path in `replace_paths`. Terraform names an element of a set by its value. If that value is no string
/// or index, as for a nested block, the path is cut off at the set.
fn path(steps: &Value) -> ValuePath {
    let steps = steps.as_array().map_or(std::slice::from_ref(steps), Vec::as_slice);
    let step = |step: &Value| match step {
        Value::String(name) => Some(Step::Name(name.clone())),
        other => other.as_u64().map(|index| Step::Index(index as usize)),
    };
    steps.iter().map_while(step).collect()
}

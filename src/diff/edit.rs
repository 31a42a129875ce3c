//! A `ValueEdit` is one thing that changes in an object, with the reason if the configuration did not ask for it.

use serde_json::Value;

use crate::core::Difference;

#[derive(Debug)]
pub struct ValueEdit {
    /// This is the attribute's dotted path, through the blocks around it.
    pub attribute: String,
    /// This is the dotted path of the keys and names that lead further into the attribute's value.
    pub element: Option<String>,
    /// True if the edit is inside a string that holds JSON or YAML.
    pub is_in_a_text: bool,
    pub difference: Difference,
    pub unasked: Option<Unasked>,
}

impl ValueEdit {
    pub fn new_value(&self) -> Option<&Value> {
        match &self.difference {
            Difference::Value { after, .. } => after.as_ref(),
            _ => None,
        }
    }

    pub fn is_unknown(&self) -> bool {
        matches!(
            self.difference,
            Difference::Unknown | Difference::Value { after: None, .. }
        )
    }
}

/// `Unasked` is the reason for a change that no edit of the configuration asked for.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Unasked {
    /// The change undoes an edit that was made outside Terraform.
    SetBack,
    /// The value follows a new result of this data source.
    NewResult(String),
    /// The value comes from this data source, but the plan does not say whether the data source's result is new.
    Lookup(String),
    ProvidersDefault,
}

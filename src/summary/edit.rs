//! One thing that changes in an object, and why, where the configuration is not the reason.

use serde_json::Value;

use crate::core::Difference;

#[derive(Debug)]
pub struct ValueEdit {
    /// A dotted path, with the keys and names that lead further into its value.
    pub attribute: String,
    pub element: Option<String>,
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

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Unasked {
    SetBack,
    /// With the data source.
    NewResult(String),
    /// The same where the plan does not say what was read the last time.
    Lookup(String),
    ProvidersDefault,
}

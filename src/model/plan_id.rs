//! The plan id: a short hash of what is destroyed. Users store ids, so its input must never change.

use serde_json::{Value, json};

use super::plan::{Change, Plan};
use super::secrets::Copies::Verbatim;
use super::value;
use crate::sys::text::sha256_hex;

impl Plan {
    pub const ID_LENGTH: usize = 12;

    pub fn id(&self) -> String {
        let mut lines: Vec<String> = self.losses().map(|(_, change)| self.describe(change).to_string()).collect();
        lines.sort_unstable();
        sha256_hex(lines.join("\n"))[..Self::ID_LENGTH].to_owned()
    }

    fn describe(&self, change: &Change) -> Value {
        let identity: Vec<&Value> = change
            .address
            .knowledge()
            .plan_id_paths()
            .into_iter()
            .map(|path| match value::at(&change.before, &path) {
                // Not `appear_in`: a sensitive "prod" must not make the ARNs of all environments count the same.
                found if change.is_sensitive_at(&path) || self.secrets.include(found) => &Value::Null,
                found => found,
            })
            .collect();
        let forcing: Vec<Value> = change.replace_paths.iter().map(|path| self.forcing_values(change, path)).collect();
        json!([change.name, change.effect(), change.deposed, identity, forcing])
    }

    /// Leaves out only the sensitive parts, so that one secret keeper does not blind the id to the others.
    fn forcing_values(&self, change: &Change, path: &[value::Step]) -> Value {
        let (before, after) = (value::at(&change.before, path), value::at(&change.after, path));
        if !self.holds_a_secret(change, path, Verbatim) {
            return json!([value::path_text(path), before, after]);
        }
        let parts = value::children(after).into_iter().map(|(step, _)| [path, &[step]].concat());
        let shown = parts.filter(|part| {
            !self.holds_a_secret(change, part, Verbatim)
                && !self.secrets.appear_in_text(&value::path_text(part), Verbatim)
        });
        json!([value::attribute_of(path), shown.map(|part| self.forcing_values(change, &part)).collect::<Vec<_>>()])
    }
}

//! Reads what a Helm chart's templates say that its rendered manifest does not.
//!
//! The Helm provider renders a chart without asking the cluster, so the template function `lookup` finds nothing.
//! The provider also leaves hooks out of the manifest. Templates are not valid YAML until they are rendered, so this
//! module only searches them for words.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use flate2::read::GzDecoder;

use crate::detect::helm::signs::ChartSigns;
use crate::platform::{decode, limit};

const CLAIM: &str = "PersistentVolumeClaim";
/// The limit on how deeply subchart archives (`.tgz`) may be nested inside each other.
const DEEPEST_SUBCHART: usize = 5;

/// True if a chart's file is a template or a packed chart.
pub fn holds_templates(path: &Path) -> bool {
    is_packed(path) || path.iter().any(|part| part == "templates")
}

pub fn templates_in(path: &Path, bytes: &[u8]) -> Result<Vec<String>> {
    unpack(path, bytes, 0)
}

fn unpack(path: &Path, bytes: &[u8], depth: usize) -> Result<Vec<String>> {
    if !is_packed(path) {
        return Ok(vec![decode(bytes).replace('\r', "")]);
    }
    anyhow::ensure!(
        depth < DEEPEST_SUBCHART,
        "its subcharts are packed more than {DEEPEST_SUBCHART} deep"
    );
    let unpacked = limit::TEXT.read("a packed chart", GzDecoder::new(bytes))?;
    let mut templates = Vec::new();
    for entry in tar::Archive::new(&unpacked[..]).entries()? {
        let entry = entry?;
        let path = entry.path()?.into_owned();
        if holds_templates(&path) {
            templates.extend(unpack(&path, &limit::TEXT.read("a chart's file", entry)?, depth + 1)?);
        }
    }
    Ok(templates)
}

fn is_packed(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "tgz")
}

/// Finds what an upgrade may delete without the manifest showing it, such as a volume claim that is a hook.
/// `templates` are the texts of all the chart's templates, helpers and subcharts included.
pub fn read_signs(templates: &[String]) -> ChartSigns {
    let helpers = helpers_with_lookup(templates);
    let calls_lookup = |text: &str| has_lookup(text) || helpers.iter().any(|name| text.contains(name));
    let mut signs = ChartSigns::default();
    for template in templates {
        // An `if` that guards an object may stand before the object's `---`, so any earlier
        // `lookup` in the file counts.
        let mut follows_a_lookup = false;
        for object in template.split("\n---") {
            let kind = value_of(object, "kind");
            let is_a_claim = kind == Some(CLAIM) || kind == Some("List") && object.contains(CLAIM);
            let is_kept = kind != Some("List") && value_of(object, "helm.sh/resource-policy") == Some("keep");
            match value_of(object, "helm.sh/hook") {
                Some(events) => {
                    let policy = value_of(object, "helm.sh/hook-delete-policy");
                    let is_made_anew = policy.is_none_or(|policy| policy.contains("before-hook-creation"));
                    signs.claim_is_an_upgrade_hook |= is_a_claim && is_made_anew && events.contains("upgrade");
                }
                None if is_kept => {}
                None if is_a_claim => {
                    // A lookup inside `spec` only fills in a value, such as the name of the bound volume.
                    let head = object.rsplit_once("spec:").map_or(object, |(head, _)| head);
                    signs.has_a_claim = true;
                    signs.claim_depends_on_lookup |= follows_a_lookup || calls_lookup(head);
                }
                // Many charts use `lookup` only to reuse a password, in an object that they always render. So a
                // `lookup` counts only if it stands before the object, together with an `if not`.
                None => {
                    let head = object.split("apiVersion").next().unwrap_or_default();
                    let is_negated = actions(head).any(|action| action.starts_with("if not"));
                    signs.other_object_depends_on_lookup |= kind.is_some() && is_negated && has_lookup(head);
                }
            }
            follows_a_lookup |= calls_lookup(object);
        }
    }
    signs
}

/// Returns the quoted names of the helpers that call `lookup`, directly or through another helper.
fn helpers_with_lookup(templates: &[String]) -> BTreeSet<String> {
    let definitions = templates
        .iter()
        .flat_map(|template| template.split("define \"").skip(1));
    let mut others: Vec<(&str, &str)> = definitions.filter_map(|rest| rest.split_once('"')).collect();
    let mut found = BTreeSet::new();
    loop {
        let calls_one = |body: &str| has_lookup(body) || found.iter().any(|name: &String| body.contains(name));
        let more: Vec<_> = others.extract_if(.., |(_, body)| calls_one(body)).collect();
        if more.is_empty() {
            return found;
        }
        found.extend(more.iter().map(|(name, _)| format!("\"{name}\"")));
    }
}

fn has_lookup(text: &str) -> bool {
    actions(text).any(|action| action.split([' ', '(', '\n']).any(|word| word == "lookup"))
}

/// Returns the text between each `{{` and `}}`, except for template comments.
fn actions(text: &str) -> impl Iterator<Item = &str> {
    let inside = text.split("{{").skip(1).filter_map(|rest| rest.split("}}").next());
    inside
        .map(|action| action.trim_start_matches(['-', ' ']))
        .filter(|action| !action.starts_with("/*"))
}

/// Returns the least indented value of a YAML key, without its quotes. The value ends at the end of the line or at a `}`.
fn value_of<'a>(object: &'a str, key: &str) -> Option<&'a str> {
    let after_the_key = object.lines().flat_map(|line| {
        let rest = move |at: usize| line[at + key.len()..].trim_start_matches(['"', '\'']).strip_prefix(':');
        line.match_indices(key).filter_map(move |(at, _)| Some((at, rest(at)?)))
    });
    let (_, value) = after_the_key.min_by_key(|(column, _)| *column)?;
    Some(value.split('}').next()?.trim().trim_matches(['"', '\'']))
}

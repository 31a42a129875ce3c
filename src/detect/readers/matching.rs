//! Decides whether another root reads an output that the plan takes away.
//! A root module reads another's outputs through `terraform_remote_state` or a Terragrunt `dependency`.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use crate::config::{Block, Body, Expression};
use crate::core::Plan;
use crate::model::{Trail, wildcard_match};

/// The settings that tell two states of one backend apart.
const PLACE: [&str; 11] = [
    "bucket",
    "key",
    "prefix",
    "storage_account_name",
    "container_name",
    "address",
    "path",
    "schema_name",
    "secret_suffix",
    "organization",
    "workspace_key_prefix",
];
/// A local that refers to another local is followed at most this many steps.
const DEEPEST_LOCAL: usize = 4;

/// The state whose outputs other roots may read.
pub struct OutputSource<'a> {
    pub backend: &'a str,
    pub settings: &'a Value,
    pub workspace: &'a str,
    pub file: Option<&'a Path>,
    pub terragrunt_unit: Option<&'a Path>,
}

/// Another root's files: its sources, or its Terragrunt file and those that it includes.
pub struct Other<'a> {
    pub directory: &'a Path,
    pub bodies: Vec<&'a Body>,
}

/// Returns the outputs that the plan removes, or that are computed from a resource that it destroys.
pub fn outputs_at_risk(plan: &Plan) -> BTreeSet<String> {
    let destroyed: BTreeSet<String> = plan.destroyed().map(|change| change.address.resource()).collect();
    let outputs = plan
        .config
        .modules
        .get("")
        .filter(|_| !destroyed.is_empty())
        .into_iter()
        .flat_map(|root| &root.outputs);
    let fed = outputs.filter(|(name, output)| {
        let links = Trail::of(&plan.config, "", &Default::default(), &output.references).links;
        plan.stored_outputs.get(*name).is_some_and(|value| !value.is_null())
            && links.iter().any(|link| destroyed.contains(&link.resource))
    });
    fed.map(|(name, _)| name)
        .chain(&plan.removed_outputs)
        .cloned()
        .collect()
}

impl Other<'_> {
    /// Returns those `outputs` that this root reads, and whether it is certain to read them from `source`.
    pub fn reads(&self, source: &OutputSource, outputs: &BTreeSet<String>) -> Option<(BTreeSet<String>, bool)> {
        let (mut read, mut is_certain) = (BTreeSet::new(), false);
        for block in self.bodies.iter().flat_map(|body| &body.blocks) {
            let (names, patterns) = match (block.kind.as_str(), &block.labels[..]) {
                ("data", [kind, name]) if kind == "terraform_remote_state" => {
                    (vec!["data", kind, name], self.remote_state(block, source))
                }
                ("dependency", [name]) => (vec!["dependency", name], self.dependency(block, source)),
                _ => continue,
            };
            if let Some(patterns) = patterns {
                let own = outputs
                    .iter()
                    .filter(|output| self.bodies.iter().any(|body| mentions(body, &names, output)));
                let count = read.len();
                read.extend(own.cloned());
                is_certain |= read.len() > count && !patterns.iter().any(|pattern| pattern.contains('*'));
            }
        }
        (!read.is_empty()).then_some((read, is_certain))
    }

    /// Returns the settings by which a `terraform_remote_state` block names its state, if all of them match `source`.
    /// Each setting is a pattern with `*` for the parts that cannot be worked out, as in `*/network.tfstate`.
    fn remote_state(&self, block: &Block, source: &OutputSource) -> Option<Vec<String>> {
        let config = block.body.value("config");
        let setting = |name: &str| Some(self.pattern(&config?.field(name)?, 0));
        let backend = self.pattern(block.body.value("backend")?, 0);
        let is_hosted = source.backend == "cloud" || source.backend == "remote";
        let mut pairs = vec![(backend, if is_hosted { "remote" } else { source.backend }.to_owned())];
        if let Some(file) = source.file {
            pairs.push((
                self.path(&setting("path").unwrap_or("*".into())),
                file.display().to_string(),
            ));
            return fitting(pairs);
        }
        let text = |value: &Value| value.as_str().map(|text| text.trim_matches('/').to_owned());
        pairs.extend(PLACE.iter().filter_map(|name| {
            Some((
                setting(name)?.trim_matches('/').to_owned(),
                text(&source.settings[name])?,
            ))
        }));
        if is_hosted {
            let name = config?.field("workspaces")?.field("name")?;
            let workspaces = &source.settings["workspaces"];
            let own =
                text(&workspaces["name"]).unwrap_or(text(&workspaces["prefix"]).unwrap_or_default() + source.workspace);
            pairs.push((self.pattern(&name, 0), own));
        } else {
            let workspace = block
                .body
                .value("workspace")
                .map_or("default".to_owned(), |name| self.pattern(name, 0));
            pairs.extend(
                config
                    .filter(|config| !config.is_object())
                    .map(|_| ("*".to_owned(), String::new())),
            );
            pairs.push((workspace, source.workspace.to_owned()));
        }
        fitting(pairs)
    }

    fn dependency(&self, block: &Block, source: &OutputSource) -> Option<Vec<String>> {
        let path = self.path(&self.pattern(block.body.value("config_path")?, 0));
        let unit = source.terragrunt_unit?.display().to_string();
        fitting(vec![(path.trim_end_matches("/terragrunt.hcl").to_owned(), unit)])
    }

    fn pattern(&self, expression: &Expression, depth: usize) -> String {
        expression.as_pattern(&|names| match names {
            ["path", "module" | "root" | "cwd"] | ["get_terragrunt_dir" | "get_original_terragrunt_dir"] => {
                Some(self.directory.display().to_string())
            }
            ["local", name] if depth < DEEPEST_LOCAL => {
                let mut locals = self.bodies.iter().flat_map(|body| body.blocks_of("locals"));
                Some(self.pattern(locals.find_map(|block| block.body.value(name))?, depth + 1))
            }
            _ => None,
        })
    }

    /// Resolves a path pattern against this root's directory. A pattern that starts with `*` (unknown) stays relative.
    fn path(&self, pattern: &str) -> String {
        let mut path = if pattern.starts_with('*') {
            PathBuf::new()
        } else {
            self.directory.to_owned()
        };
        for part in Path::new(pattern).components() {
            match part {
                Component::ParentDir if path.ends_with("*") => {}
                Component::ParentDir => drop(path.pop()),
                Component::CurDir => {}
                name => path.push(name),
            }
        }
        path.display().to_string()
    }
}

fn fitting(pairs: Vec<(String, String)>) -> Option<Vec<String>> {
    pairs
        .into_iter()
        .map(|(pattern, own)| wildcard_match(&pattern, &own).then_some(pattern))
        .collect()
}

/// True if an expression in `body` reads `output`, or all outputs, of a block such as `["dependency", "vpc"]`.
fn mentions(body: &Body, block: &[&str], output: &str) -> bool {
    let mut references = body.arguments.iter().flat_map(|argument| argument.value.references());
    references.any(|reference| {
        let (start, rest) = reference.names.split_at(block.len().min(reference.names.len()));
        start == block
            && rest
                .iter()
                .zip(["outputs", output])
                .all(|(name, wanted)| name == wanted)
    }) || body.blocks.iter().any(|inner| mentions(&inner.body, block, output))
}

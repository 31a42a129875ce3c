//! `.terraform.lock.hcl`, and whether its versions still satisfy the configuration.
//!
//! Terraform checks neither the checksum nor the version of a provider that it does not start itself, so the provider
//! relay, which starts providers in its place, has to check both.

use anyhow::{Context as _, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};

use crate::config::{Argument, Body, Expression, SourceFile, hcl};

#[derive(Debug, Clone)]
pub struct LockedProvider {
    /// The provider's full address, such as `registry.terraform.io/hashicorp/aws`.
    pub address: String,
    pub version: String,
    pub hashes: Vec<String>,
}

pub fn parse(text: &str) -> Result<Vec<LockedProvider>> {
    let body = hcl::parse(text).context("it is not HCL")?;
    let locked = body.blocks_of("provider").map(|block| {
        Some(LockedProvider {
            address: block.name(),
            version: block.body.value("version")?.as_str()?.to_owned(),
            hashes: block
                .body
                .value("hashes")?
                .strings()
                .into_iter()
                .map(str::to_owned)
                .collect(),
        })
    });
    locked
        .collect::<Option<_>>()
        .context("a provider in it has no version or no hashes")
}

impl LockedProvider {
    /// Returns the last part of the address, such as `aws`.
    pub fn name(&self) -> &str {
        self.address.rsplit('/').next().unwrap_or_default()
    }
}

/// Returns the `h1:` hash of a package, from each file's relative path and SHA-256 in hexadecimal.
pub fn package_hash(mut files: Vec<(String, String)>) -> String {
    files.sort();
    let listing: String = files.iter().map(|(path, sum)| format!("{sum}  {path}\n")).collect();
    format!("h1:{}", BASE64_STANDARD.encode(Sha256::digest(listing)))
}

/// Fails unless the locked versions satisfy the sources' constraints. Providers are told apart by name alone, which at
/// worst reports a false conflict.
pub fn ensure_satisfied(locked: &[LockedProvider], sources: &[SourceFile]) -> Result<()> {
    let read = |file: &SourceFile| file.body().with_context(|| format!("{} cannot be read", file.path));
    let bodies: Vec<Body> = sources.iter().map(read).collect::<Result<_>>()?;
    let local_names: Vec<(&str, String)> = bodies
        .iter()
        .flat_map(requirements)
        .map(|entry| (&*entry.name, provider_name(entry)))
        .collect();
    for (file, body) in sources.iter().zip(&bodies) {
        for (name, constraint) in constraints(body, &local_names) {
            for provider in locked
                .iter()
                .filter(|provider| provider.name().eq_ignore_ascii_case(&name))
            {
                ensure!(
                    constraint
                        .as_str()
                        .is_some_and(|constraint| admits(constraint, &provider.version) == Some(true)),
                    "{} may not accept the locked version of {name}",
                    file.path
                );
            }
        }
    }
    Ok(())
}

fn requirements(body: &Body) -> impl Iterator<Item = &Argument> {
    let blocks = body
        .blocks_of("terraform")
        .flat_map(|block| block.body.blocks_of("required_providers"));
    blocks.flat_map(|block| &block.body.arguments)
}

fn provider_name(requirement: &Argument) -> String {
    let source = requirement.value.field("source").unwrap_or_default();
    source
        .as_str()
        .and_then(|source| source.rsplit('/').next())
        .unwrap_or(&requirement.name)
        .to_owned()
}

/// Returns each version constraint in a file, with its provider's name. A `provider` block goes by a local name, which
/// any file may define.
fn constraints(body: &Body, local_names: &[(&str, String)]) -> Vec<(String, Expression)> {
    let mut found = Vec::new();
    for entry in requirements(body) {
        let version = if entry.value.is_object() {
            entry.value.field("version")
        } else {
            Some(entry.value.clone())
        };
        found.extend(version.map(|version| (provider_name(entry), version)));
    }
    for block in body.blocks_of("provider") {
        let Some(version) = block.body.value("version") else {
            continue;
        };
        let meant = local_names
            .iter()
            .filter(|(local, _)| *local == block.name())
            .map(|(_, name)| name.clone());
        found.extend(meant.chain([block.name()]).map(|name| (name, version.clone())));
    }
    found
}

/// Says whether `version` meets `constraints`. Returns `None` for a pre-release, or anything else but plain numbers.
fn admits(constraints: &str, version: &str) -> Option<bool> {
    let numbers = |text: &str| {
        text.trim()
            .split('.')
            .map(|part| part.parse().ok())
            .collect::<Option<Vec<u64>>>()
    };
    let found = numbers(version)?;
    let mut is_admitted = true;
    for constraint in constraints.split(',').map(str::trim) {
        let (operator, bound) = constraint.split_at(constraint.find(|c: char| c.is_ascii_digit())?);
        let mut bound = numbers(bound)?;
        let fixed = (bound.len() - 1).max(1);
        bound.resize(3, 0);
        is_admitted &= match operator.trim() {
            "" | "=" => found == bound,
            "!=" => found != bound,
            ">" => found > bound,
            ">=" => found >= bound,
            "<" => found < bound,
            "<=" => found <= bound,
            "~>" => found >= bound && found.get(..fixed) == bound.get(..fixed),
            _ => return None,
        };
    }
    Some(is_admitted)
}

//! Which resource types a run can ask about. It errs towards too many, since a type that is missed would fail the plan.

use foldhash::HashSet;
use serde::Deserialize;

use crate::config::SourceFile;
use crate::model::value;

/// The blocks whose first label is a type.
const DECLARING: [&str; 5] = ["resource", "data", "ephemeral", "action", "list"];

#[derive(Debug, Clone, Default)]
pub struct TypesInUse {
    /// Every word of the sources, wherever it stands, and every type in the state.
    words: HashSet<String>,
    declared: HashSet<String>,
}

impl TypesInUse {
    /// Adds the types that the sources mention. Returns `None` if a file cannot be read.
    pub fn add_sources(&mut self, sources: &[SourceFile]) -> Option<()> {
        for file in sources {
            let (text, body) = (file.text.as_ref()?, file.body()?);
            self.add_words(text);
            if file.path.ends_with(".json") {
                // JSON may spell a name with escapes.
                self.add_words(&value::parse(text).ok()?.to_string());
            }
            let in_checks = body.blocks_of("check").flat_map(|check| &check.body.blocks);
            for block in body.blocks.iter().chain(in_checks) {
                if DECLARING.contains(&block.kind.as_str()) {
                    self.declared.extend(block.labels.first().cloned());
                    // A label may spell a name with escapes too.
                    self.words.extend(block.labels.first().cloned());
                }
            }
        }
        Some(())
    }

    /// Adds the types in a state. Returns `None` if it is encrypted, or its format lists resources in another way.
    pub fn add_state(&mut self, state: &[u8]) -> Option<()> {
        #[derive(Deserialize)]
        struct Listing {
            resources: Vec<Resource>,
        }
        #[derive(Deserialize)]
        struct Resource {
            r#type: String,
        }
        let Listing { resources } = serde_json::from_slice(state).ok()?;
        self.words.extend(resources.into_iter().map(|resource| resource.r#type));
        Some(())
    }

    pub fn contains(&self, name: &str) -> bool {
        self.words.contains(name)
    }

    pub fn declared(&self) -> impl Iterator<Item = &str> {
        self.declared.iter().map(String::as_str)
    }

    fn add_words(&mut self, text: &str) {
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
        self.words.extend(words.map(str::to_owned));
    }
}

//! What one source file declares, for the commands that have no plan to ask.

use crate::config::{SourceFile, hcl};
use crate::model::Address;
use crate::terraform::state::Backend;

/// What a module's file declares.
#[derive(Debug, Default)]
pub struct Declarations {
    pub resources: Vec<Address>,
    /// The resources that the file's `moved` blocks name in `from`.
    pub moved_from: Vec<Address>,
    /// The keys of the modules that the file calls, such as `network.subnets`.
    pub calls: Vec<String>,
    pub has_encryption: bool,
    pub backend: Option<Backend>,
}

impl SourceFile {
    /// Returns what this file declares, or `None` if it cannot be read.
    pub fn declarations(&self) -> Option<Declarations> {
        let mut found = Declarations::default();
        for block in self.body()?.blocks {
            match block.kind.as_str() {
                "resource" => found
                    .resources
                    .extend(Address::parse(&(self.module_path() + &block.name()))),
                "module" => found.calls.push(
                    format!("{}.{}", self.module_key, block.name())
                        .trim_start_matches('.')
                        .to_owned(),
                ),
                "moved" => {
                    let from = self
                        .endpoint(&block, "from")
                        .and_then(|from| Address::from_segments(from.segments));
                    found.moved_from.extend(from.as_ref().map(Address::without_key));
                }
                "terraform" => {
                    found.has_encryption |= block.body.has_block("encryption");
                    let backends = block.body.blocks_of("backend").chain(block.body.blocks_of("cloud"));
                    found.backend = backends.map(backend).next().or(found.backend);
                }
                _ => {}
            }
        }
        Some(found)
    }
}

fn backend(block: &hcl::Block) -> Backend {
    let settings = block
        .body
        .arguments
        .iter()
        .filter_map(|argument| Some((&argument.name, argument.value.as_str()?)));
    Backend {
        kind: block.labels.first().unwrap_or(&block.kind).clone(),
        hash: serde_json::Value::Null,
        config: settings.collect(),
    }
}

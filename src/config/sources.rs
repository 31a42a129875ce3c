//! Reads the `.tf` and `.tf.json` files to add what plan JSON omits: locals, dynamic blocks, `replace_triggered_by`,
//! the exact indexes in references, and line numbers.

use itertools::Itertools;

use crate::config::hcl::{self, Argument, Body};
use crate::model::{
    Config, ConfigExpression, Endpoint, Module, Provisioner, Refactorings, ResourceBlock, UnreadFile, segments,
};

#[derive(Debug, Clone, PartialEq)]
pub struct SourceFile {
    /// The module's key in `modules.json`: `a.b`, or empty for the root.
    pub module_key: String,
    pub path: String,
    /// The file's text, or `None` if it could not be read, in which case it may hold anything.
    pub text: Option<String>,
}

/// One entry of a `modules.json`.
#[derive(Debug, serde::Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ModuleRecord {
    pub key: String,
    pub dir: String,
}

pub fn is_source_file(name: &str) -> bool {
    !name.starts_with('.') && without_extension(name).is_some()
}

/// Parses a file as JSON if its name ends in `.json`, and as HCL otherwise.
pub fn parse_file(name: &str, text: &str) -> Option<Body> {
    if name.ends_with(".json") {
        hcl::json::parse(text)
    } else {
        hcl::parse(text)
    }
}

fn without_extension(name: &str) -> Option<&str> {
    [".tf", ".tofu", ".tf.json", ".tofu.json"]
        .iter()
        .find_map(|extension| name.strip_suffix(extension))
}

impl SourceFile {
    /// Returns the path of the file's module, as `module.a.module.b.`.
    pub fn module_path(&self) -> String {
        self.module_key
            .split_terminator('.')
            .map(|name| format!("module.{name}."))
            .collect()
    }

    pub fn body(&self) -> Option<Body> {
        parse_file(&self.path, self.text.as_ref()?)
    }

    pub fn endpoint(&self, block: &hcl::Block, name: &str) -> Option<Endpoint> {
        let module = segments(self.module_path().trim_end_matches('.')).unwrap_or_default();
        Some(Endpoint {
            inherited: module.len(),
            segments: [module, block.body.value(name)?.as_address()?].concat(),
        })
    }

    /// Adds the file's `moved` and `removed` blocks. Returns `None` if one of them cannot be understood.
    fn add_refactorings(&self, refactorings: &mut Refactorings, body: &Body) -> Option<()> {
        for block in body.blocks_of("moved") {
            refactorings.add_moved(self.endpoint(block, "from")?, self.endpoint(block, "to")?);
        }
        for block in body.blocks_of("removed") {
            let mut settings = block
                .body
                .blocks_of("lifecycle")
                .filter_map(|inner| inner.body.value("destroy"));
            if !settings.any(|setting| setting.is("false")) {
                refactorings.add_destroyed(&self.endpoint(block, "from")?);
            }
        }
        Some(())
    }
}

impl Config {
    pub fn add_sources(&mut self, mut files: Vec<SourceFile>) {
        files.sort_by_key(|file| {
            without_extension(&file.path).is_some_and(|stem| {
                ["_override", "/override"]
                    .iter()
                    .any(|ending| format!("/{stem}").ends_with(ending))
            })
        });
        for file in &files {
            if self.add_source(file).is_none() {
                self.unread.push(UnreadFile {
                    module: file.module_path(),
                    path: file.path.clone(),
                });
            }
        }
    }

    fn add_source(&mut self, file: &SourceFile) -> Option<()> {
        let body = file.body()?;
        if let Some(module) = self.modules.get_mut(&file.module_path()) {
            let line_ends = file
                .text
                .as_ref()?
                .match_indices('\n')
                .map(|(offset, _)| offset)
                .collect();
            SourceReader {
                path: &file.path,
                line_ends,
            }
            .add_file(module, &body);
        }
        file.add_refactorings(&mut self.refactorings, &body)
    }
}

/// The top-level arguments of a variables file, as `TF_VAR_` variables would carry them.
pub fn variable_file_values(text: &str) -> Vec<(String, String)> {
    if let Ok(serde_json::Value::Object(fields)) = serde_json::from_str(text) {
        let text_of = |value: &serde_json::Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        return fields
            .iter()
            .map(|(name, value)| (name.clone(), text_of(value)))
            .collect();
    }
    let assignment = |Argument { name, value, span }| {
        let written = text[span].split_once('=')?.1.trim();
        Some((name, value.as_str().unwrap_or(written).to_owned()))
    };
    hcl::parse(text)
        .unwrap_or_default()
        .arguments
        .into_iter()
        .filter_map(assignment)
        .collect()
}

struct SourceReader<'a> {
    path: &'a str,
    line_ends: Vec<usize>,
}

impl SourceReader<'_> {
    fn add_file(&self, module: &mut Module, body: &Body) {
        for block in &body.blocks {
            let (name, arguments) = (block.name(), &block.body.arguments);
            let mut known = None;
            match block.kind.as_str() {
                "resource" => known = module.resources.get_mut(&name),
                "data" => known = module.resources.get_mut(&format!("data.{name}")),
                "module" => known = module.calls.get_mut(&name),
                "locals" => module.locals.extend(
                    arguments
                        .iter()
                        .map(|local| (local.name.clone(), self.expression(local))),
                ),
                "variable" => {
                    if let Some((variable, setting)) =
                        module.variables.get_mut(&name).zip(block.body.value("ephemeral"))
                    {
                        variable.ephemeral = !setting.is("false");
                    }
                }
                "output" => {
                    if let Some(value) = arguments.iter().find(|argument| argument.name == "value") {
                        module.outputs.insert(name, self.expression(value));
                    }
                }
                _ => {}
            }
            if let Some(known) = known {
                self.add_block(known, block);
            }
        }
    }

    fn add_block(&self, known: &mut ResourceBlock, block: &hcl::Block) {
        if known.place.is_none() {
            known.nested_arguments.clear();
        }
        known.place = self.place(block.offset);
        for argument in &block.body.arguments {
            let mut expression = self.expression(argument);
            match argument.name.as_str() {
                "count" | "for_each" => known.repetition = Some(expression),
                "depends_on" | "provider" | "providers" => {}
                name => {
                    expression.constant = known.arguments.remove(name).and_then(|old| old.constant);
                    known.arguments.insert(name.to_owned(), expression);
                }
            }
        }
        if block.body.has_block("provisioner") {
            known.provisioners = block
                .body
                .blocks_of("provisioner")
                .map(|inner| self.provisioner(inner))
                .collect();
        }
        for nested in &block.body.blocks {
            match nested.kind.as_str() {
                "lifecycle" => known.triggers.extend(
                    nested
                        .body
                        .value("replace_triggered_by")
                        .into_iter()
                        .flat_map(hcl::Expression::references),
                ),
                "provisioner" | "connection" => {}
                _ => self.add_nested_block(known, nested),
            }
        }
    }

    fn add_nested_block(&self, known: &mut ResourceBlock, nested: &hcl::Block) {
        let mut inside = Vec::new();
        nested.body.visit_arguments(&mut vec![nested], &mut |blocks, argument| {
            // What stands directly in a dynamic block, such as its `for_each` or `content`, adds nothing to the path.
            let names = blocks[1..]
                .iter()
                .map(|block| block.attribute())
                .chain([argument.name.as_str()]);
            let own = names
                .zip(blocks)
                .filter(|(_, outer)| !outer.is_dynamic())
                .map(|(name, _)| name);
            inside.push((
                [nested.attribute()].into_iter().chain(own).join("."),
                self.expression(argument),
            ));
        });
        let whole = known.arguments.entry(nested.attribute().to_owned()).or_default();
        if whole.place.is_none() {
            *whole = ConfigExpression {
                place: self.place(nested.offset),
                ..ConfigExpression::default()
            };
        }
        whole
            .references
            .extend(inside.iter().flat_map(|(_, argument)| argument.references.clone()));
        known.nested_arguments.extend(inside);
    }

    fn provisioner(&self, block: &hcl::Block) -> Provisioner {
        Provisioner {
            kind: block.name(),
            runs_on_destroy: Some(block.body.value("when").is_some_and(|when| !when.is("create"))),
            place: self.place(block.offset),
            ..Provisioner::default()
        }
    }

    fn expression(&self, argument: &Argument) -> ConfigExpression {
        ConfigExpression {
            references: argument.value.references(),
            constant: None,
            is_unpredictable: argument.value.is_unpredictable(),
            place: self.place(argument.span.start),
        }
    }

    fn place(&self, offset: usize) -> Option<String> {
        if self.path.ends_with(".json") {
            return Some(self.path.to_owned());
        }
        Some(format!(
            "{}:{}",
            self.path,
            self.line_ends.partition_point(|&end| end < offset) + 1
        ))
    }
}

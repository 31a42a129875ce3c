//! Holds the order of the layers, and that no files import each other. It reads the real imports, through re-exports.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::Path;
use std::sync::LazyLock;

use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use syn::visit::{self, Visit};
use syn::{Item, UseTree, Visibility};

const LAYERS: [&str; 11] = [
    "sys",
    "model",
    "formats",
    "engine",
    "store",
    "git",
    "terraform",
    "ui",
    "workflow",
    "shim",
    "cli",
];
const PURE_LAYERS: [&str; 3] = ["model", "formats", "engine"];
const EFFECTS: [&str; 11] = [
    "std::fs",
    "std::env",
    "std::process",
    "fs_err",
    "nix",
    "crate::sys::clock",
    "crate::sys::context",
    "crate::sys::files",
    "crate::sys::processes",
    "crate::sys::interrupt",
    "crate::sys::text::read_file",
];

/// One file. Its paths are as written, but for what its own `use` lines stand for.
#[derive(Default)]
struct Module {
    names: BTreeMap<String, String>,
    exported: BTreeSet<String>,
    paths: BTreeSet<String>,
}

struct Crate(BTreeMap<String, Module>);

impl Module {
    fn add_use(&mut self, prefix: &str, tree: &UseTree, is_export: bool) {
        let (name, path) = match tree {
            UseTree::Path(step) => return self.add_use(&format!("{prefix}{}::", step.ident), &step.tree, is_export),
            UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .for_each(|tree| self.add_use(prefix, tree, is_export));
            }
            UseTree::Name(name) => (name.ident.to_string(), format!("{prefix}{}", name.ident)),
            UseTree::Rename(name) => (name.rename.to_string(), format!("{prefix}{}", name.ident)),
            UseTree::Glob(_) => ("*".to_owned(), format!("{prefix}self")),
        };
        let path = path.trim_end_matches("::self").to_owned();
        let name = if name == "self" {
            path.rsplit("::").next().unwrap().to_owned()
        } else {
            name
        };
        if is_export {
            self.exported.insert(name.clone());
        } else {
            self.paths.insert(path.clone());
        }
        self.names.insert(name, path);
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Use(line) => self.add_use("", &line.tree, !matches!(line.vis, Visibility::Inherited)),
            // The unit tests of a file may import anything.
            Item::Mod(_) => {}
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let names: Vec<String> = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        if names.len() > 1 || names[0].starts_with(char::is_uppercase) {
            self.paths.insert(names.join("::"));
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        let arguments =
            call.parse_body_with(syn::punctuated::Punctuated::<syn::Expr, syn::Token![,]>::parse_terminated);
        arguments
            .iter()
            .flatten()
            .for_each(|argument| self.visit_expr(argument));
    }

    fn visit_visibility(&mut self, _: &Visibility) {}
}

impl Crate {
    fn of(files: impl IntoIterator<Item = (String, String)>) -> Self {
        let read = |(name, text): (String, String)| {
            let mut module = Module::default();
            module.visit_file(&syn::parse_file(&text).unwrap());
            (
                format!(
                    "crate::{}",
                    name.trim_end_matches(".rs").trim_end_matches("/mod").replace('/', "::")
                ),
                module,
            )
        };
        Self(files.into_iter().map(read).collect())
    }

    fn ours() -> &'static Self {
        static OURS: LazyLock<Crate> = LazyLock::new(Crate::read);
        &OURS
    }

    fn read() -> Self {
        let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let files = walkdir::WalkDir::new(&top)
            .min_depth(2)
            .into_iter()
            .map(|entry| entry.unwrap().into_path());
        let read = |path: std::path::PathBuf| {
            (
                path.strip_prefix(&top).unwrap().display().to_string(),
                std::fs::read_to_string(&path).unwrap(),
            )
        };
        Self::of(
            files
                .filter(|path| path.extension().is_some_and(|ending| ending == "rs"))
                .map(read),
        )
    }

    /// The whole path of what `path` means inside `module`, where it is defined.
    fn resolve(&self, module: &str, path: &str) -> String {
        let (first, rest) = path
            .split_once("::")
            .map_or((path, String::new()), |(first, rest)| (first, format!("::{rest}")));
        let whole = match (first, self.0[module].names.get(first)) {
            ("super", _) => path.split("::").fold(module.to_owned(), |at, name| match name {
                "super" => at.rsplit_once("::").unwrap().0.to_owned(),
                _ => format!("{at}::{name}"),
            }),
            ("self", _) => format!("{module}{rest}"),
            _ if self.0.contains_key(&format!("{module}::{first}")) && !rest.is_empty() => format!("{module}::{path}"),
            // A macro or a function may be named after its crate or module, as in `use anyhow::anyhow`.
            (_, Some(imported))
                if rest.is_empty() && imported != first || imported.split("::").next() != Some(first) =>
            {
                self.resolve(module, imported) + &rest
            }
            _ => path.to_owned(),
        };
        let Some(owner) = self.owner(&whole) else { return whole };
        let inner = whole[owner.len()..].trim_start_matches(':');
        if self.0[owner].exported.contains(inner.split("::").next().unwrap()) {
            self.resolve(owner, inner)
        } else {
            whole
        }
    }

    fn owner(&self, mut path: &str) -> Option<&str> {
        loop {
            if let Some((name, _)) = self.0.get_key_value(path) {
                return Some(name);
            }
            path = path.rsplit_once("::")?.0;
        }
    }

    /// Each file, with each thing that it names.
    fn uses(&self) -> impl Iterator<Item = (&str, String)> {
        self.0.iter().flat_map(move |(name, module)| {
            module
                .paths
                .iter()
                .map(move |path| (name.as_str(), self.resolve(name, path)))
        })
    }

    fn imports(&self) -> impl Iterator<Item = (&str, &str)> {
        // To name a folder is not yet to use what its own file defines.
        let things = self.uses().filter(|(_, path)| !self.0.contains_key(path));
        things
            .filter_map(|(from, path)| Some((from, self.owner(&path)?)))
            .filter(|(from, to)| from != to)
    }

    fn upward_imports(&self) -> Vec<(&str, &str)> {
        self.imports().filter(|(from, to)| layer(to) > layer(from)).collect()
    }

    fn circles(&self) -> Vec<Vec<&str>> {
        tarjan_scc(&self.imports().collect::<DiGraphMap<&str, ()>>())
            .into_iter()
            .filter(|files| files.len() > 1)
            .collect()
    }
}

fn layer(module: &str) -> usize {
    LAYERS
        .iter()
        .position(|layer| module.split("::").nth(1) == Some(layer))
        .unwrap()
}

#[test]
fn a_layer_imports_only_those_below_it() {
    assert_eq!(Crate::ours().upward_imports(), []);
}

#[test]
fn no_files_import_each_other() {
    assert_eq!(Crate::ours().circles(), [[""; 0]; 0]);
}

#[test]
fn effects_and_clap_stay_in_their_layers() {
    for (module, path) in Crate::ours().uses() {
        let (name, is_within) = (LAYERS[layer(module)], |start: &str| {
            format!("{path}::").starts_with(&format!("{start}::"))
        });
        assert!(
            !PURE_LAYERS.contains(&name) || !EFFECTS.into_iter().any(is_within),
            "{module} uses {path}"
        );
        assert!(name == "cli" || !is_within("clap"), "{module} uses {path}");
        assert!(
            name != "ui" || !is_within("crate::terraform"),
            "{module} looks something up with {path}"
        );
    }
}

#[test]
fn an_import_is_seen_however_it_is_written() {
    let files = [
        ("ui/mod.rs", "mod page; pub use page::Page;"),
        (
            "ui/page.rs",
            "pub struct Page; fn f() { format!(\"{}\", super::super::sys::text::g()); }",
        ),
        ("sys/mod.rs", "pub mod text;"),
        ("sys/text.rs", "use crate::{ui as shown}; fn g(page: shown::Page) {}"),
    ];
    let made_up = Crate::of(files.map(|(name, text)| (name.to_owned(), text.to_owned())));
    assert_eq!(made_up.upward_imports(), [("crate::sys::text", "crate::ui::page")]);
    assert_eq!(made_up.circles().len(), 1);
}

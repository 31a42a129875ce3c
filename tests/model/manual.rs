//! The manual agrees with the code: its links, policies and commands work, and its generated pages are up to date.
//! `tests/e2e/guides.rs` runs the guides' examples on real Terraform.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use clap::{CommandFactory, Parser};
use itertools::Itertools;

use crate::cli::Command;
use crate::policy::file;

const MOST_GUIDES: usize = 8;
const MOST_WORDS: usize = 7_000;
const GENERATED: &str = "This page is generated from the code by `INSTA_UPDATE=always cargo test --lib manual`.";

fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn files_under(directory: &str, extension: &str) -> Vec<(PathBuf, String)> {
    let entries = walkdir::WalkDir::new(in_checkout(directory)).into_iter();
    let paths = entries.map(|entry| entry.unwrap().into_path());
    let wanted = paths.filter(|path| path.extension().is_some_and(|own| own == extension));
    wanted
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

fn pages() -> Vec<(PathBuf, String)> {
    ["docs", "README.md", "CHANGELOG.md"]
        .into_iter()
        .flat_map(|place| files_under(place, "md"))
        .collect()
}

/// Returns the content of each fenced block in this language.
fn blocks<'a>(text: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = text.split("```").skip(1).step_by(2);
    fenced
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
    words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
}

#[expect(clippy::disallowed_methods, reason = "the variable is for the test itself")]
pub fn assert_up_to_date(name: &str, page: &str) {
    let path = in_checkout("docs/reference").join(name);
    if std::env::var("INSTA_UPDATE").is_ok_and(|value| value == "always") {
        fs::write(&path, page).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == page,
        "{name} is out of date. {GENERATED}"
    );
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for (page, text) in pages() {
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let has_it = |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted);
            if !target.exists() || !wanted.is_empty() && !has_it(fs::read_to_string(&target).unwrap()) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn each_policy_can_be_read_and_each_command_is_one_that_tfguard_takes() {
    for (page, text) in pages() {
        // The one block that starts with `[env]` is mise's.
        for policy in blocks(&text, "toml")
            .into_iter()
            .filter(|block| !block.starts_with("[env]"))
        {
            file::parse(&page.display().to_string(), policy).unwrap();
        }
        let inline = text.split('`').skip(1).step_by(2).filter(|code| !code.contains('\n'));
        let typed = blocks(&text, "sh").into_iter().flat_map(str::lines);
        for line in inline.chain(typed).filter(|line| line.starts_with("tfguard ")) {
            // A sentence may name a command or a flag without its value.
            let error = Command::try_parse_from(shlex::split(line).unwrap()).err();
            let error = error.filter(|error| !error.to_string().contains("required"));
            assert!(error.is_none(), "{}: {line}: {error:?}", page.display());
        }
    }
}

#[test]
fn the_guides_stay_short_and_show_a_real_refusal() {
    let is_a_guide = |path: &Path| path.parent().unwrap().ends_with("docs") && !path.ends_with("developing.md");
    let guides = pages().into_iter().filter(|(path, _)| is_a_guide(path)).collect_vec();
    let readme = files_under("README.md", "md");
    let words: usize = guides
        .iter()
        .chain(&readme)
        .map(|(_, text)| text.split_whitespace().count())
        .sum();
    assert!(guides.len() <= MOST_GUIDES && words <= MOST_WORDS, "{words} words");

    let refused = fs::read_to_string(in_checkout("docs/refused.md")).unwrap();
    let gallery = files_under("tests/model/snapshots", "snap");
    assert!(
        gallery
            .iter()
            .any(|(_, screen)| screen.ends_with(blocks(&refused, "text")[0]))
    );
}

#[test]
fn the_reference_has_each_variable_that_the_code_names() {
    let names_in = |files: Vec<(PathBuf, String)>, quote: char| -> BTreeSet<String> {
        let quoted = files.iter().flat_map(|(_, text)| text.split(quote));
        let is_a_name = |word: &&str| word.chars().all(|c| c.is_ascii_uppercase() || c == '_');
        quoted
            .filter(|word| word.starts_with("TFGUARD_") && !word.ends_with('_'))
            .filter(is_a_name)
            .map(str::to_owned)
            .collect()
    };
    assert_eq!(
        names_in(files_under("docs/reference/variables.md", "md"), '`'),
        names_in(files_under("src", "rs"), '"')
    );
}

#[test]
fn the_page_of_commands_is_up_to_date() {
    let mut page = format!("# Commands\n\n{GENERATED}\n");
    let mut program = Command::command().term_width(120);
    program.build();
    let shown = program.get_subcommands_mut();
    for command in shown.filter(|command| !command.is_hide_set() && command.get_name() != "help") {
        let help = command.render_help().to_string();
        let (about, usage) = help.split_once("\n\n").unwrap();
        write!(
            page,
            "\n## `tfguard {}`\n\n{about}.\n\n```text\n{usage}```\n",
            command.get_name()
        )
        .unwrap();
    }
    assert_up_to_date("commands.md", &page);
}

/// Returns a table with each field of a struct, by its name in TOML and with its comment.
fn table_of_keys(fields: &str) -> String {
    let mut table = "| Key | Meaning |\n|---|---|\n".to_owned();
    let (mut comment, mut renamed) = (Vec::new(), None);
    for line in fields.lines().map(str::trim) {
        if let Some(text) = line.strip_prefix("/// ") {
            comment.push(text);
        } else if line.starts_with('#') {
            renamed = line
                .split_once("rename = ")
                .and_then(|(_, name)| name.split('"').nth(1));
        } else {
            let field = line.trim_start_matches("pub ").split(':').next().unwrap();
            assert!(!comment.is_empty(), "the key `{field}` needs a comment");
            writeln!(
                table,
                "| `{}` | {} |",
                renamed.take().unwrap_or(field),
                comment.drain(..).join(" ")
            )
            .unwrap();
        }
    }
    table
}

#[test]
fn the_page_of_policy_keys_is_up_to_date() {
    let mut page = format!(
        "# Policy keys\n\n{GENERATED}\nOther pages explain [rules and selectors](policy.md), [effects](effects.md), \
         [environments](environments.md) and [watches](watches.md).\n"
    );
    let sources = ["src/policy/file.rs", "src/core/policy/watch.rs"].map(in_checkout);
    let source = sources.map(|path| fs::read_to_string(path).unwrap()).concat();
    // The tables of the file are the structs that refuse unknown keys.
    for table in source.split("\n\n").filter(|item| item.contains("deny_unknown_fields")) {
        let title = table.lines().next().unwrap().strip_prefix("/// ").unwrap();
        let (_, fields) = table.split_once(" {\n").unwrap();
        write!(
            page,
            "\n## {title}\n\n{}",
            table_of_keys(fields.trim_end_matches("\n}"))
        )
        .unwrap();
    }
    assert_up_to_date("policy-keys.md", &page);
}

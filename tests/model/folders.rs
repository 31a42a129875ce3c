//! Holds which folders of `src/` may import which, and that the pure ones touch nothing outside the process.

use std::collections::BTreeSet;
use std::env;
use std::path::Path;

use itertools::Itertools;

/// These folders know no feature. Each may import those before it, and every feature may import them all.
const SHARED: [&str; 7] = ["model", "core", "platform", "diff", "config", "terraform", "report"];

/// Each feature, with the other features that it imports. Those all stand before it, so there is no circle.
const FEATURES: [(&str, &str); 18] = [
    ("policy", ""),
    ("diagnosis", ""),
    ("record", "policy"),
    ("backups", "policy record"),
    ("snapshots", "backups record"),
    ("detect", "backups diagnosis record"),
    ("explain", "detect diagnosis snapshots"),
    ("repair", "diagnosis explain"),
    ("summary", "detect explain"),
    ("skip", "detect explain policy"),
    ("describe", "detect diagnosis explain policy repair skip summary"),
    ("prompt", "describe explain summary"),
    ("judging", "detect explain policy record skip summary"),
    (
        "fix",
        "backups describe diagnosis explain judging policy record repair summary",
    ),
    // The commands put the features together.
    ("check", "*"),
    ("gate", "*"),
    ("setup", "*"),
    ("shim", "*"),
];

const PURE: [&str; 8] = [
    "model",
    "core",
    "diff",
    "config",
    "report",
    "diagnosis",
    "explain",
    "repair",
];
const EFFECTS: [&str; 6] = [
    "std::fs",
    "std::env",
    "std::process",
    "fs_err",
    "nix::",
    "crate::platform",
];

/// Returns the path and the text of each Rust file in a folder of `src/`.
fn sources(folder: &str) -> Vec<(String, String)> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(folder);
    let files = walkdir::WalkDir::new(top)
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let files = files.filter(|path| path.extension().is_some_and(|ending| ending == "rs"));
    files
        .map(|path| (path.display().to_string(), std::fs::read_to_string(path).unwrap()))
        .collect()
}

fn imports(folder: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for (path, text) in sources(folder) {
        assert!(
            !text.contains("crate::{") && !text.contains("super::super"),
            "{path} hides what it imports"
        );
        let names = text
            .split("crate::")
            .skip(1)
            .map(|rest| rest.split(|c: char| !c.is_alphabetic()).next().unwrap());
        found.extend(names.filter(|name| *name != folder).map(str::to_owned));
    }
    found
}

#[test]
fn a_shared_folder_imports_only_those_before_it() {
    for (place, folder) in SHARED.iter().enumerate() {
        let mut later = imports(folder)
            .into_iter()
            .filter(|name| !SHARED[..place].contains(&name.as_str()));
        assert_eq!(later.join(" "), "", "{folder}");
    }
}

#[test]
fn a_feature_imports_only_the_features_that_are_listed_for_it() {
    for (place, (folder, listed)) in FEATURES.iter().enumerate() {
        let features = imports(folder)
            .into_iter()
            .filter(|name| !SHARED.contains(&name.as_str()))
            .collect_vec();
        assert!(
            *listed == "*" || features.join(" ") == *listed,
            "{folder} imports {features:?}"
        );
        assert!(
            features
                .iter()
                .all(|name| FEATURES[..place].iter().any(|(earlier, _)| earlier == name)),
            "{folder} imports {features:?}"
        );
    }
}

#[test]
fn every_folder_is_listed() {
    let all = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap();
    let folders = all
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .filter(|name| !name.ends_with(".rs"));
    let listed = SHARED.into_iter().chain(FEATURES.map(|(name, _)| name)).chain(["cli"]);
    assert_eq!(folders.sorted().join(" "), listed.sorted().join(" "));
}

#[test]
fn the_pure_folders_reach_nothing_outside() {
    for (path, text) in PURE.into_iter().flat_map(sources) {
        assert_eq!(EFFECTS.into_iter().find(|effect| text.contains(effect)), None, "{path}");
    }
}

#[test]
fn the_core_and_the_gate_stay_small_enough_to_audit() {
    let lines: usize = ["core", "gate"]
        .into_iter()
        .flat_map(sources)
        .map(|(_, text)| text.lines().count())
        .sum();
    assert!(lines <= 6000, "they have {lines} lines");
}

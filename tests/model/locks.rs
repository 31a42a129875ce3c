//! What other files can and cannot do to a locked one.

use serde_json::json;

use super::policy::verdict_on;
use super::support::{delete, parse, plan};
use crate::core::{Outcome, Overrides, Selector};
use crate::policy::{file, merge};

fn outcome(files: &[&str], allow: &str) -> Outcome {
    let parsed = files
        .iter()
        .enumerate()
        .map(|(number, text)| file::parse(&number.to_string(), text).unwrap());
    let overrides = Overrides {
        allow: Selector::parse_list(allow).unwrap(),
        ..Overrides::default()
    };
    let plan = parse(&plan([delete("null_resource.a", json!({}))]));
    verdict_on(&plan, &merge(parsed.collect::<Vec<_>>()), &overrides, None).outcome()
}

fn rule(keys: &str) -> String {
    format!("[[rule]]\nmatch = ['null_resource']\n{keys}")
}

#[test]
fn no_other_file_loosens_a_locked_one() {
    let id = parse(&plan([delete("null_resource.a", json!({}))])).id([]);
    let approved = format!("approved = ['{id}']");
    for loosening in [
        "mode = 'warn'",
        "profile = 'quiet'",
        &rule("tier = 'routine'"),
        &approved,
    ] {
        assert_ne!(outcome(&[loosening, ""], ""), Outcome::Refused, "{loosening}");
        assert_eq!(
            outcome(&[loosening, "locked = true"], ""),
            Outcome::Refused,
            "{loosening}"
        );
        assert_eq!(
            outcome(&["locked = true", loosening], ""),
            Outcome::Refused,
            "{loosening}"
        );
        assert_ne!(
            outcome(&["", &format!("locked = true\n{loosening}")], ""),
            Outcome::Refused,
            "{loosening}"
        );
    }
    let only_a_person = format!("locked = true\n{}", rule("accept = ['confirm']"));
    assert_eq!(
        outcome(&[&rule("accept = ['env']"), &only_a_person], "*"),
        Outcome::Refused
    );

    let files =
        ["[backup]\nkeep = 1\nautomatic = false", "locked = true"].map(|text| file::parse("policy", text).unwrap());
    let policy = merge(Vec::from(files));
    assert_eq!((policy.keep_backups, policy.automatic_backups), (20, true));
}

#[test]
fn a_nearer_file_still_tightens_it() {
    for (tightening, locked) in [
        ("mode = 'enforce'", "mode = 'warn'"),
        ("profile = 'strict'", "profile = 'quiet'"),
        (&rule("tier = 'guarded'"), &rule("tier = 'routine'")),
    ] {
        assert_eq!(
            outcome(&[tightening, &format!("locked = true\n{locked}")], ""),
            Outcome::Refused,
            "{tightening}"
        );
    }
}

#[test]
fn among_locks_the_one_that_speaks_of_backups_decides_and_on_beats_off() {
    let (on, off) = ("[backup]\nautomatic = true", "[backup]\nautomatic = false");
    for (texts, expected) in [
        ([on, off], true),
        ([off, on], true),
        ([off, ""], false),
        (["", off], false),
    ] {
        let files = texts.map(|text| file::parse("policy", &format!("locked = true\n{text}")).unwrap());
        assert_eq!(merge(Vec::from(files)).automatic_backups, expected, "{texts:?}");
    }
}

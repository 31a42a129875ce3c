//! What the provider relay decides without a provider.

use prost::encoding::bytes;

use crate::config::SourceFile;
use crate::terraform::{Schemas, TypesInUse, can_be_cached, lock_file};

fn source(path: &str, text: &str) -> [SourceFile; 1] {
    [SourceFile {
        module_key: String::new(),
        path: path.into(),
        text: Some(text.into()),
    }]
}

fn field(number: u32, content: impl Into<Vec<u8>>) -> Vec<u8> {
    let mut message = Vec::new();
    bytes::encode(number, &content.into(), &mut message);
    message
}

#[test]
fn a_locked_version_has_to_satisfy_every_constraint_however_it_is_written() {
    let locked = lock_file::parse("provider \"r.io/h/aws\" {\n version = \"6.46.1\"\n hashes = [\"h1:x\"]\n}").unwrap();
    for (constraint, holds) in [
        ("~> 6.0", true),
        ("~> 6.46.0", true),
        ("~> 6", true),
        (">= 5, < 7", true),
        ("6.46.1", true),
        ("!= 6.46.0", true),
        ("~> 6.45.0", false),
        ("~> 5.0", false),
        (">= 6.47", false),
        ("= 6.46", false),
        ("< 6.46.1", false),
        (">= 6.0.0-beta", false),
    ] {
        for (path, text) in [
            (
                "a.tf",
                "terraform {\n required_providers {\n cloud = { source = \"h/aws\", \"version\" = \"@\" }\n}\n}",
            ),
            ("a.tf", "terraform {\n required_providers {\n aws = \"@\"\n}\n}"),
            ("a.tf", "provider \"aws\" {\n version = \"@\"\n}"),
            (
                "a.tf.json",
                r#"{"terraform": {"required_providers": {"aws": {"source": "h/aws", "version": "@"}}}}"#,
            ),
        ] {
            let text = text.replace('@', constraint);
            assert_eq!(
                lock_file::ensure_satisfied(&locked, &source(path, &text)).is_ok(),
                holds,
                "{text}"
            );
        }
    }
}

#[test]
fn trimming_drops_only_the_types_that_nothing_names() {
    let entry = |map, name: &str| field(map, [field(1, name), field(2, "its schema")].concat());
    let (function, unknown_field, capability) = (entry(7, "arn_parse"), field(99, "new"), field(6, [0x10, 1]));
    let kept = [
        entry(2, "x_stored"),
        entry(2, "x_moved"),
        entry(3, "x_json"),
        function,
        unknown_field,
        capability,
    ]
    .concat();
    let whole = Schemas {
        protocol: 5,
        schema: Some([entry(2, "x_unused"), entry(8, "x_unused"), kept.clone()].concat()),
        identities: Some([entry(1, "x_unused"), entry(1, "x_stored")].concat()),
    };
    let mut types = TypesInUse::default();
    types
        .add_sources(&source(
            "a.tf",
            "moved { from = module.m.x_moved.a }\ndata = { x_local = 1 }",
        ))
        .unwrap();
    types
        .add_sources(&source("b.tf.json", r#"{"data": {"x_\u006ason": {}}}"#))
        .unwrap();
    types.add_state(br#"{"resources": [{"type": "x_stored"}]}"#).unwrap();
    let trimmed = whole.trimmed(&types).unwrap();
    assert_eq!(
        (trimmed.schema, trimmed.identities),
        (Some(kept.clone()), Some(entry(1, "x_stored")))
    );

    types
        .add_sources(&source("c.tf", "resource \"x_misspelt\" \"a\" {}"))
        .unwrap();
    assert_eq!(types.add_sources(&source("d.tf", "resource {")), None);
    assert_eq!(whole.trimmed(&types), None);
    assert_eq!(types.add_state(br#"{"encrypted_data": "x"}"#), None);
    assert!(can_be_cached(&kept).unwrap() && !can_be_cached(&entry(2, "x_old")).unwrap());
    assert!(can_be_cached(&kept[..kept.len() - 1]).is_err());
}

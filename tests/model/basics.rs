//! Addresses, amounts, limits and text.

use std::io::Read;

use crate::core::{Effect, Tier};
use crate::model::{Address, TypeKnowledge, amount, hcl_string, printable, shell_word, shorten, wildcard_match};
use crate::platform::TEXT;

#[test]
fn addresses_survive_a_round_trip() {
    for text in [
        "aws_vpc.main",
        r#"module.a["x.y]"].module.b[0].data.local_file.f[2]"#,
        r#"random_id.x["a\"b\n$${c}\u001b"]"#,
        "aws_ebs_volume.1a-etcd",
    ] {
        assert_eq!(Address::parse(text).unwrap().to_string(), text);
    }
}

#[test]
fn a_number_and_its_string_are_different_keys() {
    assert_ne!(Address::parse("a.b[2]"), Address::parse(r#"a.b["2"]"#));
    assert_eq!(Address::parse("module.a"), None);
    assert_eq!(Address::parse("a.b[x]"), None);
}

#[test]
fn each_notation_gives_the_same_amount() {
    let of = |text: &str| amount(&text.into());
    for same in [
        ["604800s", "P1W", "168h"],
        ["1h30m", "PT90M", "5400"],
        ["P1Y", "P12M", "365 days"],
        ["1Gi", "1024Mi", "1073741824"],
    ] {
        assert!(
            of(same[0]).is_some() && same.iter().all(|text| of(text) == of(same[0])),
            "{same:?}"
        );
    }
    assert!(of("2026-01-01") < of("2026-01-01T00:00:01Z") && of("2026-01-01").is_some());
    for text in ["", "P", "soon", "NaN", "5 parsecs", "1.2.3"] {
        assert_eq!(of(text), None, "{text}");
    }
}

#[test]
fn the_limit_itself_is_read_and_an_endless_input_is_refused() {
    let whole = TEXT.read("it", std::io::repeat(1).take(TEXT.bytes)).unwrap();
    assert_eq!((whole.len(), whole.capacity()), (16 << 20, (16 << 20) + 1));
    let error = TEXT.read("it", std::io::repeat(1)).unwrap_err();
    assert_eq!(error.to_string(), "it is larger than 16 MiB, which is the limit");
}

#[test]
fn wildcards_span_anything_and_brackets_are_literal() {
    assert!(wildcard_match("module.*.aws_*[0]", "module.a.aws_vpc.x[0]"));
    assert!(wildcard_match("*", ""));
    assert!(!wildcard_match("a*a", "a"));
    assert!(!wildcard_match("x[01]", "x0"));
}

#[test]
fn hostile_text_stays_text() {
    assert_eq!(printable("a\x1b[2J\n\u{202e}"), r"a\u{1b}[2J\n\u{202e}");
    assert_eq!(shell_word("it's $(x)"), r"'it'\''s $(x)'");
    assert_eq!(hcl_string("${a}\"\x07"), r#""$${a}\"\u0007""#);
    assert_eq!(
        hcl_string("e\u{301}日\u{a0}\u{e0001}"),
        "\"e\u{301}日\\u00a0\\U000e0001\""
    );
    assert_eq!(shell_word("it's\n\u{202e}"), r"$'it\'s\n\xe2\x80\xae'");
    assert_eq!(shorten("abcdefghij", 5), "ab…ij");
}

#[test]
fn clusters_and_volumes_are_critical_and_node_groups_are_not() {
    for name in [
        "aws_eks_cluster",
        "google_container_cluster",
        "azurerm_kubernetes_cluster",
        "kubernetes_persistent_volume_v1",
    ] {
        assert_eq!(
            TypeKnowledge::of(name).default_tier(Effect::Delete),
            Tier::Critical,
            "{name}"
        );
    }
    for name in ["aws_eks_node_group", "google_container_node_pool", "never_heard_of"] {
        assert_eq!(
            TypeKnowledge::of(name).default_tier(Effect::Replace),
            Tier::Guarded,
            "{name}"
        );
    }
}

#[test]
fn only_the_replacement_of_a_revision_is_routine() {
    assert_eq!(
        TypeKnowledge::of("aws_ecs_task_definition").default_tier(Effect::Replace),
        Tier::Routine
    );
    assert_eq!(
        TypeKnowledge::of("aws_ecs_task_definition").default_tier(Effect::Delete),
        Tier::Guarded
    );
    assert_eq!(
        TypeKnowledge::of("aws_db_instance").default_tier(Effect::Forget),
        Tier::Routine
    );
}

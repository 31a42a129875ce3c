//! The consent rule, as a table.

use serde_json::json;

use super::policy::verdict_on;
use super::support::{delete, parse, plan};
use crate::core::{Answers, Covers, Decision, Mode, Overrides, Request, Selector, Way, decide};
use crate::policy::{file, merge};

fn summary(decision: Decision<()>) -> String {
    match decision {
        Decision::AskForAReason => unreachable!("no plan here is unreviewed"),
        Decision::Go(consent) => format!("go {:?}", consent.ways()),
        Decision::AskAtTheGate { phrase } => format!("ask {}", phrase.unwrap_or_default()),
        Decision::AskTerraformsQuestion => "ask yes".into(),
        Decision::Refuse(uncovered) => format!("refuse {}", uncovered.len()),
        Decision::Cancel => "cancel".into(),
    }
}

#[test]
fn a_plan_goes_only_when_each_object_is_covered_by_a_way_that_it_accepts() {
    let plan = parse(&plan([
        delete("aws_ebs_volume.data", json!({})),
        delete("x_y.other", json!({})),
    ]));
    let only = |ways: &str| format!("[[rule]]\nmatch = ['aws_ebs_volume']\naccept = [{ways}]");
    let (routine, warn) = (
        "[[rule]]\nmatch = ['*']\ntier = 'routine'".to_owned(),
        "mode = 'warn'\n".to_owned(),
    );
    let phrase = "destroy 2 including aws_ebs_volume.data";
    let (none, permit) = (false, true);
    // The policy, TFGUARD_ALLOW, a permit, what was typed, Terraform's yes, and the decision.
    #[rustfmt::skip]
    let table = [
        (String::new(),               "",                 none,   None,              Some(true),  &*format!("ask {phrase}")),
        (String::new(),               "",                 none,   Some(""),          Some(true),  "refuse 2"),
        (String::new(),               "",                 none,   Some("yes"),       Some(true),  "refuse 2"),
        (String::new(),               "",                 none,   Some("destroy 2"), None,        "refuse 2"),
        (String::new(),               "",                 none,   Some(phrase),      None,        "go [Confirm]"),
        (String::new(),               "*",                none,   Some(""),          Some(true),  "refuse 1"),
        (String::new(),               "*",                none,   Some(phrase),      None,        "go [Confirm, Env]"),
        (String::new(),               "*,aws_ebs_volume", none,   None,              None,        "ask yes"),
        (String::new(),               "*,aws_ebs_volume", none,   None,              Some(false), "cancel"),
        (String::new(),               "*,aws_ebs_volume", none,   None,              Some(true),  "go [Env]"),
        (String::new(),               "",                 permit, None,              None,        "ask yes"),
        (String::new(),               "",                 permit, None,              Some(true),  "go [Backup]"),
        (only("'confirm'"),           "aws_ebs_volume",   permit, Some(""),          Some(true),  "refuse 1"),
        (only("'confirm'"),           "",                 permit, Some(phrase),      None,        "go [Confirm, Backup]"),
        (only("'env'"),               "",                 none,   None,              None,        "ask "),
        (only("'env'"),               "",                 permit, Some(phrase),      Some(true),  "refuse 1"),
        (only("'env'"),               "aws_ebs_volume",   permit, None,              Some(true),  "go [Env, Backup]"),
        (only(""),                    "*,aws_ebs_volume", permit, Some(phrase),      Some(true),  "refuse 1"),
        (warn.clone(),                "",                 none,   None,              Some(true),  "go []"),
        (warn.clone() + &only(""),    "",                 none,   Some(""),          Some(true),  "refuse 1"),
        (routine.clone(),             "",                 none,   None,              None,        "ask yes"),
        (routine.clone(),             "",                 none,   None,              Some(true),  "go []"),
    ];
    for (policy, allow, has_permit, typed, yes, expected) in table {
        let overrides = Overrides {
            allow: Selector::parse_list(allow).unwrap(),
            ..Overrides::default()
        };
        let verdict = verdict_on(
            &plan,
            &merge(vec![file::parse("policy", &policy).unwrap()]),
            &overrides,
            None,
        );
        let answers = Answers {
            typed: typed.map(String::from),
            yes,
            ..Answers::default()
        };
        let decision = decide::<()>(
            &Request::Plan {
                saved: None,
                verdict: &verdict,
                granted: if has_permit { &[Way::Backup] } else { &[] },
            },
            &answers,
        );
        assert_eq!(
            summary(decision),
            expected,
            "{policy:?} {allow:?} {has_permit} {answers:?}"
        );
    }
}

#[test]
fn an_approval_covers_only_what_accepts_a_confirmation_and_does_not_answer_terraforms_question() {
    let plan = parse(&plan([delete("x_y.a", json!({}))]));
    for (ways, yes, expected) in [
        ("'confirm'", None, "ask yes"),
        ("'confirm'", Some(true), "go [Confirm]"),
        ("'env'", Some(true), "refuse 1"),
        ("", Some(true), "refuse 1"),
    ] {
        let policy = merge(vec![
            file::parse("policy", &format!("[[rule]]\nmatch = ['*']\naccept = [{ways}]")).unwrap(),
        ]);
        let verdict = verdict_on(&plan, &policy, &Overrides::default(), None);
        let request = Request::Plan {
            saved: None,
            verdict: &verdict,
            granted: &[Way::Confirm],
        };
        assert_eq!(
            summary(decide(
                &request,
                &Answers {
                    typed: Some(String::new()),
                    yes,
                    ..Answers::default()
                }
            )),
            expected
        );
    }
}

#[test]
fn what_cannot_be_judged_goes_only_under_warn_with_nothing_forbidden_and_is_no_consent_to_a_plan() {
    for (mode, is_anything_forbidden, goes) in [
        (Mode::Enforce, false, false),
        (Mode::Warn, true, false),
        (Mode::Warn, false, true),
    ] {
        let decision = decide::<()>(
            &Request::Unjudged {
                mode,
                is_anything_forbidden,
            },
            &Answers {
                typed: None,
                yes: Some(true),
                ..Answers::default()
            },
        );
        assert_eq!(
            matches!(decision, Decision::Go(consent) if matches!(consent.covers(), Covers::Unjudged)),
            goes
        );
    }
}

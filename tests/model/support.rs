use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::{Value, json};

use crate::config::SourceFile;
use crate::core::{Plan, Rules, StateName};
use crate::describe::Describing;
use crate::explain::Assessment;
use crate::policy::{file, merge};
use crate::report::{Commands, Style, json, markdown, text};
use crate::summary::Detail;
use crate::terraform::{Backend, Location, plan_json};

pub fn fixtures() -> Vec<PathBuf> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    let folders = ["incidents", "reported"]
        .into_iter()
        .flat_map(|kind| std::fs::read_dir(top.join(kind)).unwrap());
    let mut found: Vec<PathBuf> = folders.map(|entry| entry.unwrap().path()).collect();
    found.sort();
    assert_eq!(found.len(), 14);
    found
}

pub fn read_json(path: &Path) -> Value {
    serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

pub fn fixture(name: &str) -> Value {
    read_json(
        &fixtures()
            .into_iter()
            .find(|folder| folder.ends_with(name))
            .unwrap()
            .join("plan.json"),
    )
}

pub fn parse(plan: &Value) -> Plan {
    plan_json::parse(&plan.to_string()).unwrap()
}

pub fn judge(plan: &Value) -> Assessment {
    Rules::default().assess(parse(plan), StateName::default())
}

pub fn judge_under(policy: &str, plan: &Value) -> Assessment {
    assess_under(policy, parse(plan))
}

pub fn as_json(assessment: &Assessment) -> Value {
    serde_json::from_str(&json::render(
        ".",
        &Describing::new(assessment, &Commands::default()).report(),
    ))
    .unwrap()
}

pub fn as_text(assessment: &Assessment) -> String {
    let commands = Commands::default();
    let report = Describing::new(assessment, &commands).report();
    format!("{}\n\n{}", text::render(&report, Style::default()), *report.forecast)
}

/// Returns the pull request comment for so many roots, each of which has this assessment.
pub fn as_markdown(assessment: &Assessment, roots: usize) -> String {
    let commands = Commands::default();
    let report = || {
        Describing {
            summary: Some(Detail::Summary),
            ..Describing::new(assessment, &commands)
        }
        .report()
    };
    let name = if roots == 1 { "." } else { "root" };
    markdown::render(&(0..roots).map(|_| (name, Ok(report()))).collect_vec())
}

pub fn moves(assessment: &Assessment) -> BTreeSet<(String, String)> {
    assessment
        .diagnosis
        .moves
        .iter()
        .map(|step| (step.from.to_string(), step.to.to_string()))
        .collect()
}

/// (address, kind, attribute, is a root) for each object.
pub fn roles(causes: &Value) -> BTreeSet<(String, String, Option<String>, bool)> {
    let mut roles = BTreeSet::new();
    for cause in causes.as_array().unwrap() {
        for (list, is_root) in [("roots", true), ("consequences", false)] {
            let text = |value: &Value| value.as_str().map(String::from);
            roles.extend(cause[list].as_array().unwrap().iter().map(|address| {
                (
                    text(address).unwrap(),
                    text(&cause["kind"]).unwrap(),
                    text(&cause["attribute"]),
                    is_root,
                )
            }));
        }
    }
    roles
}

pub fn plan(changes: impl IntoIterator<Item = Value>) -> Value {
    json!({"format_version": "1.2", "resource_changes": changes.into_iter().collect::<Value>()})
}

/// In `after`, the string "?" stands for an unknown value.
pub fn change(address: &str, actions: &[&str], before: Value, mut after: Value) -> Value {
    let unknown = take_unknowns(&mut after);
    json!({"address": address, "change": {"actions": actions, "before": before, "after": after, "after_unknown": unknown, "before_sensitive": {}, "after_sensitive": {}}})
}

fn take_unknowns(value: &mut Value) -> Value {
    match value {
        Value::Array(items) => items.iter_mut().map(take_unknowns).collect(),
        Value::Object(fields) => {
            let marks: Value = fields
                .iter_mut()
                .map(|(name, field)| (name.clone(), take_unknowns(field)))
                .collect();
            fields.retain(|name, _| marks[name] != true);
            marks
        }
        other if *other == "?" => {
            *other = Value::Null;
            true.into()
        }
        _ => false.into(),
    }
}

pub fn delete(address: &str, before: Value) -> Value {
    let mut entry = change(address, &["delete"], before, Value::Null);
    entry["action_reason"] = "delete_because_no_resource_config".into();
    entry
}

pub fn create(address: &str, after: Value) -> Value {
    change(address, &["create"], Value::Null, after)
}

pub fn update(address: &str, before: Value, after: Value) -> Value {
    change(address, &["update"], before, after)
}

pub fn unchanged(address: &str, values: Value) -> Value {
    change(address, &["no-op"], values.clone(), values)
}

pub fn replace(address: &str, before: Value, after: Value, forced_by: &[&str]) -> Value {
    let mut entry = change(address, &["delete", "create"], before, after);
    entry["change"]["replace_paths"] = forced_by.iter().map(|name| json!([name])).collect();
    entry
}

/// Gives a plan a root module in which each resource has these arguments, with these references.
pub fn configured(mut plan: Value, resources: Value) -> Value {
    let resource = |(address, arguments): (&String, &Value)| {
        let expressions: Value = arguments
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, references)| (name.clone(), json!({"references": references})))
            .collect();
        json!({"address": address, "expressions": expressions})
    };
    plan["configuration"] =
        json!({"root_module": {"resources": resources.as_object().unwrap().iter().map(resource).collect::<Value>()}});
    plan
}

pub fn location(backend: &Value, workspace: &str, variables: &Value) -> Location {
    let backend: Backend = serde_json::from_value(backend.clone()).unwrap();
    backend.location(workspace, &|name| variables[name].as_str().map(String::from), |path| {
        std::fs::read_to_string(path).ok()
    })
}

/// As a saved plan gives it, with one source file in the root module.
pub fn with_source(plan: &Value, name: &str, text: &str) -> Plan {
    let mut plan = parse(plan);
    plan.config.add_sources(vec![SourceFile {
        module_key: String::new(),
        path: name.into(),
        text: Some(text.into()),
    }]);
    plan
}

pub fn assess_under(policy: &str, plan: Plan) -> Assessment {
    let policy = merge(vec![file::parse("policy", policy).unwrap()]);
    Rules {
        policy,
        ..Rules::default()
    }
    .assess(plan, StateName::default())
}

/// Made-up updates and creates for the built-in watches, each with its model-labelled effect.
pub fn update_cases() -> Vec<Value> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/updates");
    let read = |provider| std::fs::read_to_string(folder.join(format!("{provider}.jsonl"))).unwrap();
    let text = ["aws", "azurerm", "google", "kubernetes", "others"].map(read).concat();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The plan for one of the `update_cases`, whose object is named `x`.
pub fn plan_of_an_update(case: &Value) -> Value {
    let address = |name: &str| format!("{}.{name}", case["type"].as_str().unwrap());
    let action = if case["before"].is_null() { "create" } else { "update" };
    let own = change(&address("x"), &[action], case["before"].clone(), case["after"].clone());
    let beside = case
        .get("beside")
        .map(|values| unchanged(&address("old"), values.clone()));
    let mut plan = plan([own].into_iter().chain(beside));
    if let Some(stored) = case.get("stored") {
        plan["resource_drift"] = json!([update(&address("x"), stored.clone(), case["before"].clone())]);
    }
    plan
}

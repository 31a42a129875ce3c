//! Reads the configuration as plan JSON gives it, which is without locals, dynamic blocks and lines.

use serde_json::Value;

use crate::model::{
    Config, ConfigExpression, Module, Pick, Provisioner, Reference, ResourceBlock, Variable, address, elements_of,
    value,
};

impl Config {
    pub fn from_json(configuration: &Value) -> Self {
        let mut config = Self::default();
        if configuration["root_module"].is_object() {
            config.add_module(String::new(), &configuration["root_module"]);
        }
        for (key, provider) in fields(&configuration["provider_config"]) {
            config.providers.insert(key.clone(), provider["expressions"].clone());
        }
        config
    }

    fn add_module(&mut self, path: String, json: &Value) {
        let mut module = Module::default();
        for resource in json["resources"].as_array().into_iter().flatten() {
            module.resources.insert(
                resource["address"].as_str().unwrap_or_default().to_owned(),
                block(resource),
            );
        }
        for (name, variable) in fields(&json["variables"]) {
            let (sensitive, ephemeral) = (variable["sensitive"] == true, variable["ephemeral"] == true);
            module.variables.insert(
                name.clone(),
                Variable {
                    default: variable.get("default").cloned(),
                    sensitive,
                    ephemeral,
                },
            );
        }
        for (name, output) in fields(&json["outputs"]) {
            module.outputs.insert(name.clone(), expression(&output["expression"]));
        }
        for (name, call) in fields(&json["module_calls"]) {
            module.calls.insert(name.clone(), block(call));
            self.add_module(format!("{path}module.{name}."), &call["module"]);
        }
        self.modules.insert(path, module);
    }
}

fn fields(json: &Value) -> impl Iterator<Item = (&String, &Value)> {
    json.as_object().into_iter().flatten()
}

fn block(json: &Value) -> ResourceBlock {
    ResourceBlock {
        arguments: fields(&json["expressions"])
            .map(|(name, json)| (name.clone(), expression(json)))
            .collect(),
        nested_arguments: fields(&json["expressions"])
            .filter(|(_, json)| !is_an_expression(json))
            .flat_map(|(name, json)| arguments_inside(name, json))
            .collect(),
        repetition: json
            .get("for_each_expression")
            .or(json.get("count_expression"))
            .map(expression),
        depends_on: references(&json["depends_on"]),
        source: json["source"].as_str().map(str::to_owned),
        provider: json["provider_config_key"].as_str().map(str::to_owned),
        provisioners: json["provisioners"]
            .as_array()
            .into_iter()
            .flatten()
            .map(provisioner)
            .collect(),
        ..ResourceBlock::default()
    }
}

fn provisioner(json: &Value) -> Provisioner {
    Provisioner {
        kind: json["type"].as_str().unwrap_or_default().to_owned(),
        refers_to_self: expression(&json["expressions"])
            .references
            .iter()
            .any(|reference| reference.names[0] == "self"),
        ..Provisioner::default()
    }
}

fn is_an_expression(json: &Value) -> bool {
    json.as_object().is_some_and(|parts| {
        parts.is_empty() || parts.contains_key("constant_value") || json["references"][0].is_string()
    })
}

/// Returns the arguments inside `json`, which is a nested block or a list of them, by their dotted paths.
fn arguments_inside(path: &str, json: &Value) -> Vec<(String, ConfigExpression)> {
    let arguments = elements_of(json).iter().flat_map(fields);
    arguments
        .flat_map(|(name, inner)| match format!("{path}.{name}") {
            path if is_an_expression(inner) => vec![(path, expression(inner))],
            path => arguments_inside(&path, inner),
        })
        .collect()
}

fn expression(json: &Value) -> ConfigExpression {
    if let Some(constant) = json.get("constant_value") {
        return ConfigExpression {
            constant: Some(constant.clone()),
            ..ConfigExpression::default()
        };
    }
    let references = if json["references"][0].is_string() {
        references(&json["references"])
    } else {
        value::children(json)
            .into_iter()
            .flat_map(|(_, nested)| expression(nested).references)
            .collect()
    };
    ConfigExpression {
        references,
        ..ConfigExpression::default()
    }
}

/// Reads a list of references from plan JSON. There, `a.b.id` is followed by its prefix `a.b`, which is dropped here.
/// A computed index such as `count.index` is listed as a reference of its own, after the reference that it indexes.
fn references(json: &Value) -> Vec<Reference> {
    let texts: Vec<&str> = json
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect();
    let is_prefix = |place: usize| {
        place > 0
            && texts[place - 1]
                .strip_prefix(texts[place])
                .is_some_and(|rest| rest.starts_with(['.', '[']))
    };
    let mut found: Vec<Reference> = (0..texts.len())
        .filter(|&place| !is_prefix(place))
        .filter_map(|place| address::segments(texts[place]))
        .map(|segments| Reference {
            pick: segments
                .iter()
                .find_map(|segment| segment.key.clone())
                .map_or(Pick::All, Pick::Literal),
            names: segments.into_iter().map(|segment| segment.name).collect(),
        })
        .collect();
    for place in 1..found.len() {
        if found[place].is_own_key() && found[place - 1].pick == Pick::All {
            found[place - 1].pick = Pick::Own;
        }
    }
    found
}

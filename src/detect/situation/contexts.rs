//! Finds the Kubernetes contexts that a root's providers would really use, from their blocks, the environment and
//! the kubeconfig. That works for a plan that only creates, whose objects show no cluster.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::Value;

use crate::config::Definitions;
use crate::core::Plan;
use crate::model::{Referent, scalars};
use crate::platform::text;
use crate::record::RootFiles;
use crate::terraform::{Workdir, current_context};

/// Each row has a provider, the block that holds its settings, and the variables that name its kubeconfig.
const PROVIDERS: [(&str, &[&str], &str); 3] = [
    ("kubernetes", &[], "KUBE_CONFIG_PATH KUBE_CONFIG_PATHS"),
    ("helm", &["kubernetes"], "KUBE_CONFIG_PATH KUBE_CONFIG_PATHS"),
    ("kubectl", &[], "KUBE_CONFIG KUBECONFIG KUBE_CONFIG_PATH"),
];
/// A local may refer to another, and a cycle of them has to end.
const LONGEST_CHAIN: usize = 8;

/// A provider's settings in one module.
struct ProviderSettings<'a> {
    definitions: &'a Definitions,
    module: &'a str,
    /// The name of the block that holds the settings.
    block: Vec<String>,
    variables: &'a BTreeMap<String, Value>,
}

/// Returns texts such as `cluster prod-eu`. A context that the configuration computes cannot be seen, and is left out.
pub fn clusters_of(root: &Workdir, plan: &Plan) -> Vec<String> {
    let blocks = |provider: &str| {
        let keys = plan.config.providers.keys();
        keys.filter(|key| key.rsplit(':').next().unwrap_or_default().split('.').next() == Some(provider))
            .count()
    };
    let is_used = |provider: &str| {
        plan.changes
            .iter()
            .any(|change| change.address.resource_type.split('_').next() == Some(provider))
    };
    let mut found = Vec::new();
    let files = std::cell::LazyCell::new(|| RootFiles::read(root, &[]));
    for (provider, inner, path_variables) in PROVIDERS.into_iter().filter(|(name, ..)| is_used(name)) {
        let (code, none) = (&files.checkout, BTreeMap::new());
        let all = code.modules.iter().map(|(calls, module)| ProviderSettings {
            definitions: &code.definitions,
            module,
            block: [module, "provider", provider]
                .iter()
                .chain(inner)
                .map(|&name| name.to_owned())
                .collect(),
            variables: if calls.is_empty() { &plan.variables } else { &none },
        });
        let all = all
            .filter(|settings| settings.definitions.has(&settings.block))
            .collect_vec();
        let values = |name: &str| all.iter().flat_map(|settings| settings.values(name)).collect_vec();
        let (contexts, hosts) = (values("config_context"), values("host"));
        // All aliases of a provider are merged in `definitions`. If there are fewer contexts and hosts than `provider`
        // blocks, some block names neither, and so uses `KUBE_CTX` or the kubeconfig's current context.
        if contexts.len() + hosts.len() < blocks(provider).max(1) {
            let variable = |name: &str| root.context().text_variable(name).filter(|value| !value.is_empty());
            let mut paths = [values("config_path"), values("config_paths")].concat();
            if paths.is_empty() {
                let list = path_variables.split(' ').find_map(variable).unwrap_or_default();
                paths.extend(list.split(':').map(|path| Some(path.to_owned())));
            }
            let read = |path: &std::path::Path| text::read_file(&root.directory.join(path)).ok();
            let current = || {
                paths
                    .iter()
                    .flatten()
                    .find_map(|path| current_context(path, &variable, read))
            };
            found.extend(variable("KUBE_CTX").or_else(current));
        }
        found.extend(contexts.into_iter().flatten());
    }
    found
        .into_iter()
        .unique()
        .map(|context| format!("cluster {context}"))
        .collect()
}

/// Returns, for `doctor`, why a plan of this root would not show some account or context that it works in.
pub fn unseen_accounts(root: &Workdir) -> Vec<&'static str> {
    let definitions = RootFiles::read(root, &[]).checkout.definitions;
    let has = |start: &[&str], last: &str| {
        let mut names = definitions
            .0
            .keys()
            .map(|name| name[1..].iter().map(String::as_str).collect_vec());
        names.any(|name| name.starts_with(start) && name.contains(&last))
    };
    let uses = |provider: &str| {
        definitions
            .0
            .keys()
            .any(|name| name[1].split_once('_').is_some_and(|(own, _)| own == provider))
    };
    let has_a_context = |(provider, _, variables): &(&str, _, &str)| {
        let is_stated = ["config_context", "config_path", "config_paths"]
            .iter()
            .any(|name| has(&["provider", provider], name));
        let is_given = variables
            .split(' ')
            .chain(["KUBE_CTX"])
            .any(|name| root.context().set_variable(name).is_some());
        is_stated || is_given && !has(&["provider", provider], "host")
    };
    let gaps = [
        (
            uses("aws") && !has(&["data"], "aws_caller_identity") && !has(&["provider", "aws"], "role_arn"),
            "a plan that only creates shows no AWS account. Add a data source `aws_caller_identity`",
        ),
        (
            uses("google") && !has(&["data"], "google_client_config") && !has(&["provider", "google"], "project"),
            "a plan may show no Google project. Add a data source `google_client_config`",
        ),
        (
            uses("azurerm")
                && !has(&["data"], "azurerm_client_config")
                && !has(&["provider", "azurerm"], "subscription_id"),
            "a plan that only creates shows no subscription. Add a data source `azurerm_client_config`",
        ),
        (
            PROVIDERS
                .iter()
                .any(|provider| uses(provider.0) && !has_a_context(provider)),
            "the cluster is not chosen by a kubeconfig, so it has no context",
        ),
        (
            !["aws", "google", "azurerm", "kubernetes", "helm", "kubectl"]
                .into_iter()
                .any(uses),
            "no provider is used whose account tfguard can see",
        ),
    ];
    gaps.into_iter()
        .filter(|(is_so, _)| *is_so)
        .map(|(_, why)| why)
        .collect()
}

impl ProviderSettings<'_> {
    /// Returns the values that the blocks give an argument, with `None` for each that is computed.
    fn values(&self, argument: &str) -> Vec<Option<String>> {
        self.values_of(&[&self.block[..], &[argument.to_owned()]].concat(), LONGEST_CHAIN)
    }

    fn values_of(&self, name: &[String], steps_left: usize) -> Vec<Option<String>> {
        let Some(definition) = self
            .definitions
            .0
            .get(name)
            .filter(|definition| definition.text.trim() != "null")
        else {
            return Vec::new();
        };
        let is_plain = definition.literals.is_empty() && !definition.text.contains(['?', '[', '+']);
        if definition.references.is_empty() {
            return definition.literals.iter().cloned().map(Some).collect();
        }
        let follow = |referent| match referent {
            Some(Referent::Variable { name, path }) if is_plain && self.variables.contains_key(name) => {
                let value = path.iter().fold(&self.variables[name], |value, key| &value[key]);
                let set = scalars(value).into_iter().filter(|text| !text.is_empty());
                set.map(|text| Some(text.to_owned())).collect()
            }
            Some(Referent::Local { name, path }) if is_plain && steps_left > 0 => {
                let local = [&[self.module, "local", name].map(str::to_owned), path].concat();
                Some(self.values_of(&local, steps_left - 1))
                    .filter(|values| !values.is_empty())
                    .unwrap_or(vec![None])
            }
            _ => vec![None],
        };
        definition
            .references
            .iter()
            .flat_map(|reference| follow(reference.referent()))
            .collect()
    }
}

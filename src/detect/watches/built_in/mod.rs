//! The built-in watches, which are the TOML files beside this one.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::core::Watch;
use crate::model::{TypeKnowledge, wildcard_match};

macro_rules! watches_of {
    ($provider:literal) => {
        LazyLock::new(|| {
            parse(&[
                include_str!(concat!($provider, "-lose.toml")),
                include_str!(concat!($provider, "-stop.toml")),
                include_str!(concat!($provider, "-disarm.toml")),
            ])
        })
    };
}

// A provider's watches are parsed on first use, such as when a plan changes one of its objects.
static AWS: LazyLock<Vec<Watch>> = watches_of!("aws");
static AZURE: LazyLock<Vec<Watch>> = watches_of!("azurerm");
static GOOGLE: LazyLock<Vec<Watch>> = watches_of!("google");
static KUBERNETES: LazyLock<Vec<Watch>> = watches_of!("kubernetes");
static OTHERS: LazyLock<Vec<Watch>> = LazyLock::new(|| parse(&[include_str!("others.toml")]));

fn built_in(provider: &str) -> &'static [Watch] {
    match provider {
        "aws" => &AWS,
        "azurerm" => &AZURE,
        "google" => &GOOGLE,
        "kubernetes" => &KUBERNETES,
        _ => &OTHERS,
    }
}

impl TypeKnowledge<'_> {
    pub fn watches(self) -> Vec<&'static Watch> {
        let all = built_in(self.provider());
        let matches = |pattern: &String| wildcard_match(pattern, self.resource_type);
        all.iter().filter(|watch| watch.selectors.iter().any(matches)).collect()
    }
}

impl Watch {
    /// True if a built-in watch has this id. An id starts like the names of its provider's files, as in `aws-012`.
    pub fn is_built_in(id: &str) -> bool {
        built_in(id.split('-').next().unwrap_or_default())
            .iter()
            .any(|watch| watch.id.as_deref() == Some(id))
    }
}

fn parse(files: &[&str]) -> Vec<Watch> {
    #[derive(Deserialize)]
    struct File {
        watch: Vec<Watch>,
    }
    files
        .iter()
        .flat_map(|text| toml::from_str::<File>(text).expect("a built-in watch is valid").watch)
        .collect()
}

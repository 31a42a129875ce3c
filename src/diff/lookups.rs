//! Finds out whether a value changes because a data source has a new result, as when `data.aws_ami`
//! finds a newer image.

use std::collections::BTreeSet;

use foldhash::HashMap;
use itertools::Itertools;
use serde_json::Value;

use crate::core::{Change, Difference, Plan, Unchanged};
use crate::diff::edit::Unasked;
use crate::model::{Trail, scalars, value};

/// At most this many values of a data source's result are searched for in a changed value, which keeps the work linear.
const MOST_PARTS: usize = 64;

pub struct Lookups<'a> {
    plan: &'a Plan,
    instances: HashMap<String, Vec<&'a Unchanged>>,
    /// This cache holds the data sources that feed an attribute, keyed by the resource and the attribute.
    feeding: HashMap<(String, String), Vec<Feed>>,
    /// This cache holds the results of `news_in`, keyed by the data source and the attribute that is read from it.
    news: HashMap<(String, Option<String>), Vec<String>>,
}

struct Feed {
    data_source: String,
    /// These values are new in the data source's result, or gone from it.
    news: Vec<String>,
}

impl<'a> Lookups<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let instances = plan
            .lookups
            .iter()
            .into_group_map_by(|lookup| lookup.address.resource());
        Self {
            plan,
            instances: instances.into_iter().collect(),
            feeding: HashMap::default(),
            news: HashMap::default(),
        }
    }

    /// Returns the data source whose result is behind this difference, if there is one. `is_a_part` is true if the
    /// difference is in one key or element of the attribute, whose other parts may come from elsewhere.
    pub fn behind(
        &mut self,
        change: &Change,
        attribute: &str,
        difference: &Difference,
        is_a_part: bool,
    ) -> Option<Unasked> {
        let texts: Vec<&str> = match difference {
            _ if self.instances.is_empty() => return None,
            Difference::Value { after: Some(after), .. } => scalars(after),
            Difference::ElementsLeave(names) | Difference::ElementsCome(names) => {
                names.iter().map(String::as_str).collect()
            }
            _ => return None,
        };
        let key = (change.address.resource(), attribute.to_owned());
        if !self.feeding.contains_key(&key) {
            let links = Trail::of_path(&self.plan.config, &change.address, attribute).links;
            let with_news = links.into_iter().filter(|link| link.is_data).map(|link| {
                let (plan, instances) = (self.plan, self.instances.get(&link.resource));
                let news = self.news.entry((link.resource.clone(), link.attribute.clone()));
                let news = news.or_insert_with(|| {
                    let each = instances.into_iter().flatten();
                    each.flat_map(|lookup| news_in(plan, lookup, link.attribute.as_deref()))
                        .take(MOST_PARTS)
                        .collect()
                });
                Feed {
                    news: news.clone(),
                    data_source: link.resource,
                }
            });
            let feeding = with_news.collect();
            self.feeding.insert(key.clone(), feeding);
        }
        let knows_the_last_result = self.plan.earlier_lookups.is_some();
        let shows = |part: &String| {
            if knows_the_last_result {
                !is_a_part || texts.iter().any(|text| text.contains(part.as_str()))
            } else {
                texts.contains(&part.as_str())
            }
        };
        let source = &self.feeding[&key]
            .iter()
            .find(|feed| feed.news.iter().any(shows))?
            .data_source;
        Some(if knows_the_last_result {
            Unasked::NewResult(source.clone())
        } else {
            Unasked::Lookup(source.clone())
        })
    }
}

/// Returns the values that a data source finds now and did not find before, or the other way round.
/// Returns nothing if the data source is new or has new arguments, since an edit then explains the change.
/// If the plan does not hold the earlier results, returns every value that is not also one of the arguments.
fn news_in(plan: &Plan, lookup: &Unchanged, attribute: Option<&str>) -> Vec<String> {
    if is_made_up(lookup) {
        return Vec::new();
    }
    let now = value::parse(&lookup.json).unwrap_or_default();
    let arguments = plan
        .config
        .block(&lookup.address)
        .into_iter()
        .flat_map(|block| block.arguments.keys());
    let texts = |value: &Value| -> BTreeSet<String> {
        scalars(value)
            .into_iter()
            .filter(|text| !text.is_empty())
            .map(str::to_owned)
            .collect()
    };
    let found = |values: &Value| {
        let read = attribute.map_or(values, |name| &values[name]);
        // The state stores a dynamically typed attribute as `{"value": ..., "type": ...}`. Only the value counts.
        texts(read.get("value").filter(|_| read.get("type").is_some()).unwrap_or(read))
    };
    let asked =
        |values: &Value| -> BTreeSet<String> { arguments.clone().flat_map(|name| texts(&values[name])).collect() };
    match plan.earlier_lookups.as_ref().map(|all| all.get(&lookup.address)) {
        None => found(&now).difference(&asked(&now)).cloned().collect(),
        Some(Some(earlier)) if asked(&now).is_subset(&asked(earlier)) => {
            found(&now).symmetric_difference(&found(earlier)).cloned().collect()
        }
        Some(_) => Vec::new(),
    }
}

/// True if the data source looks nothing up, and only puts its arguments into another form.
fn is_made_up(lookup: &Unchanged) -> bool {
    [
        "_document",
        "google_iam_policy",
        "archive_file",
        "cloudinit_config",
        "template_file",
    ]
    .iter()
    .any(|ending| lookup.address.resource_type.ends_with(ending))
}

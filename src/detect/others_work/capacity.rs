//! Tells whether a change lowers an object's capacity. There are no schemas here, so this goes by the attribute's name.

use serde_json::Value;

use crate::model::{amount, is_unset, scalar_text};

/// These words mark an attribute as a count or an amount of resources.
const AMOUNTS: [&str; 28] = [
    "capacity",
    "clusters",
    "concurrency",
    "concurrent",
    "cores",
    "cpu",
    "cpus",
    "desired",
    "dtu",
    "instances",
    "iops",
    "memory",
    "nodes",
    "num",
    "ocpus",
    "partitions",
    "quantity",
    "replica",
    "replicas",
    "scale",
    "shards",
    "size",
    "storage",
    "throughput",
    "units",
    "vcpu",
    "vcpus",
    "workers",
];
/// A name with one of these words is not about capacity, as in `retry_count`.
const OTHER_MEANINGS: [&str; 21] = [
    "attempts",
    "batch",
    "buffer",
    "cooldown",
    "days",
    "error",
    "failure",
    "font",
    "history",
    "key",
    "message",
    "page",
    "percent",
    "period",
    "receive",
    "retry",
    "seconds",
    "threshold",
    "timeout",
    "utilization",
    "version",
];
/// A longer name with `count` is about capacity if it also has one of these words, as in `node_count`.
const COUNTED: [&str; 15] = [
    "broker",
    "cache",
    "cluster",
    "core",
    "host",
    "initial",
    "instance",
    "max",
    "member",
    "min",
    "node",
    "partition",
    "shard",
    "task",
    "worker",
];
/// These last words mark an attribute as the size of a machine or a pricing plan, as in `instance_class`.
/// `type` does so too, but only after something that is counted, as in `instance_type`.
const CLASSES: [&str; 4] = ["class", "size", "sku", "tier"];
/// The words for a machine size, each with about as many processors as it stands for. The numbers of the pricing plans,
/// from `free` on, only put those in order.
const LADDER: [(&str, f64); 11] = [
    ("nano", 0.125),
    ("micro", 0.25),
    ("small", 0.5),
    ("medium", 1.0),
    ("large", 2.0),
    ("xlarge", 4.0),
    ("metal", 96.0),
    ("free", 0.1),
    ("basic", 0.2),
    ("standard", 0.3),
    ("premium", 0.4),
];

/// True if `new` is less capacity than `old`. `path` is the names of the enclosing blocks, then the attribute's own.
pub fn falls<'a>(path: impl DoubleEndedIterator<Item = &'a str>, old: &Value, new: &Value) -> bool {
    let mut names = path.rev().skip_while(|name| *name == "name" || *name == "value");
    let mut own = words(names.next().unwrap_or_default());
    own.pop_if(|last| last == "name");
    // A bare `min` or `max` takes its meaning from the block around it, as in `autoscaling { min = 2 }`.
    if matches!(&own[..], [only] if ["min", "max", "minimum", "maximum", "default"].contains(&only.as_str())) {
        own = words(names.next().unwrap_or_default());
        own.extend(
            own.iter()
                .any(|word| word.contains("scal"))
                .then(|| "capacity".to_owned()),
        );
    }
    let has = |known: &[&str]| own.iter().any(|word| known.contains(&word.as_str()));
    let is_counted = own.len() == 1 || has(&COUNTED) || has(&["machine", "server"]);
    let is_a_class = own
        .last()
        .is_some_and(|last| CLASSES.contains(&last.as_str()) || last == "type" && own.len() > 1 && is_counted);
    match (quantity(old), quantity(new)) {
        _ if has(&OTHER_MEANINGS) => false,
        // A negative number commonly means that there is no limit.
        (Some(old), Some(new)) => (has(&AMOUNTS) || has(&["count"]) && is_counted) && 0.0 <= new && new < old,
        _ if is_unset(new) => false,
        _ => {
            is_a_class
                && scalar_text(old)
                    .zip(scalar_text(new))
                    .and_then(|(old, new)| size(old).zip(size(new)))
                    .is_some_and(|(old, new)| new < old)
        }
    }
}

/// Reads a value as a number. Kubernetes writes half a processor as `500m`, which is not a duration here.
fn quantity(value: &Value) -> Option<f64> {
    let thousandths = scalar_text(value)?
        .strip_suffix('m')
        .and_then(|number| number.parse::<f64>().ok());
    thousandths.map(|number| number / 1000.0).or_else(|| amount(value))
}

/// Estimates how many processors a size such as `db.r6g.4xlarge`, `n2-standard-16`, `GP_Gen5_8` or `P3v3` has.
fn size(class: &str) -> Option<f64> {
    let class = class.to_lowercase();
    let words: Vec<&str> = class.split(['.', '-', '_']).collect();
    let on_the_ladder = |word: &str| {
        let rung = word.trim_start_matches(|c: char| c.is_ascii_digit());
        let times: f64 = word[..word.len() - rung.len()].parse().unwrap_or(1.0);
        LADDER
            .iter()
            .find(|(name, _)| *name == rung)
            .map(|(_, size)| size * times)
    };
    // In Azure's names the number is inside a word (`P3v3`). Numbers of generations (`v3`, `Gen5`) are skipped.
    let inside = |word: &&str| {
        let digits = word
            .split(|c: char| !c.is_ascii_digit())
            .find(|digits| !digits.is_empty());
        digits
            .filter(|_| !word.starts_with('v') && !word.starts_with("gen"))?
            .parse::<f64>()
            .ok()
    };
    let alone = words.iter().find_map(|word| word.parse::<u32>().ok().map(f64::from));
    alone
        .or(words.last().and_then(|word| on_the_ladder(word)))
        .or(words.iter().find_map(inside))
}

/// Splits a name in snake case or camel case into lower-case words.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, c) in [' '].into_iter().chain(name.chars()).zip(name.chars()) {
        if c.is_uppercase() && before.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() {
            c.to_ascii_lowercase()
        } else {
            ' '
        });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

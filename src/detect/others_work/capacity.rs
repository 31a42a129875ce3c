//! Whether a change leaves an object less to work with. Without schemas, this goes by the attribute's name.

use serde_json::Value;

use crate::model::{amount, is_unset, scalar_text};

/// Words in the name of a count or an amount of resources.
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
/// With one of these, such a name means something else, as in `retry_count`.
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
/// What a `count` has to be of, if its name says.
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
/// Last words in the name of a machine's or a plan's size. A `type` has to be of something that is counted.
const CLASSES: [&str; 4] = ["class", "size", "sku", "tier"];
/// The words for a size, each with about as many processors as it stands for.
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

/// `path` is the attribute's name, with those around it.
pub fn falls<'a>(path: impl DoubleEndedIterator<Item = &'a str>, old: &Value, new: &Value) -> bool {
    let mut names = path.rev().skip_while(|name| *name == "name" || *name == "value");
    let mut own = words(names.next().unwrap_or_default());
    own.pop_if(|last| last == "name");
    // `autoscaling { min = 2 }`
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

/// Kubernetes writes half a processor as `500m`, which is no duration.
fn quantity(value: &Value) -> Option<f64> {
    let thousandths = scalar_text(value)?
        .strip_suffix('m')
        .and_then(|number| number.parse::<f64>().ok());
    thousandths.map(|number| number / 1000.0).or_else(|| amount(value))
}

/// About how many processors `db.r6g.4xlarge`, `n2-standard-16`, `GP_Gen5_8` or `P3v3` stands for.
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
    // In Azure's names the number is inside a word, and a generation has one too.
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

/// Of a name in snake case or camel case.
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

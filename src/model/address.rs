//! Addresses of resource instances, and the dotted syntax that they share with references.

use std::fmt;

use anyhow::{Result, anyhow};

use crate::model::strings::hcl_string;

/// The limit on module nesting. Much of the work on an address grows with the square of its depth, and real addresses
/// are less than ten modules deep.
const MOST_MODULES: usize = 60;

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Key {
    Index(u64),
    Name(String),
}

/// One `name` or `name[key]`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Segment {
    pub name: String,
    pub key: Option<Key>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Address {
    pub modules: Vec<Segment>,
    pub is_data: bool,
    pub resource_type: String,
    pub name: String,
    pub key: Option<Key>,
}

impl Address {
    pub fn parse(text: &str) -> Option<Self> {
        Self::from_segments(segments(text)?)
    }

    pub fn from_segments(segments: Vec<Segment>) -> Option<Self> {
        let (modules, mut rest) = split_modules(segments);
        if modules.len() > MOST_MODULES {
            return None;
        }
        let is_data = rest.len() == 3 && rest[0].name == "data";
        let (last, resource_type) = (rest.pop()?, rest.pop()?);
        (resource_type.key.is_none() && rest.len() == usize::from(is_data)).then_some(Self {
            modules,
            is_data,
            resource_type: resource_type.name,
            name: last.name,
            key: last.key,
        })
    }

    /// True if `-target` with this module, resource or instance includes the address.
    pub fn is_within(&self, target: &str) -> bool {
        let (own, target) = (self.segments(), segments(target).unwrap_or_default());
        let fits = |(own, wanted): (&Segment, &Segment)| {
            own.name == wanted.name && (wanted.key.is_none() || own.key == wanted.key)
        };
        !target.is_empty() && target.len() <= own.len() && own.iter().zip(&target).all(fits)
    }

    /// The address without any key: the block in the configuration.
    pub fn resource(&self) -> String {
        self.module_block() + &self.local_name()
    }

    /// Returns the module path without keys, as `module.a.module.b.`. It is empty in the root module.
    pub fn module_block(&self) -> String {
        self.modules
            .iter()
            .flat_map(|module| ["module.", &module.name, "."])
            .collect()
    }

    pub fn local_name(&self) -> String {
        [
            if self.is_data { "data." } else { "" },
            &self.resource_type,
            ".",
            &self.name,
        ]
        .concat()
    }

    /// Returns the instance key of each module on the path, and then the resource's own.
    pub fn keys(&self) -> impl Iterator<Item = Option<&Key>> {
        self.modules
            .iter()
            .map(|module| module.key.as_ref())
            .chain([self.key.as_ref()])
    }

    pub fn keys_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut Option<Key>> {
        self.modules
            .iter_mut()
            .map(|module| &mut module.key)
            .chain([&mut self.key])
    }

    /// The dotted parts, as `segments` would read them.
    pub fn segments(&self) -> Vec<Segment> {
        let word = |name: &str| Segment {
            name: name.to_owned(),
            key: None,
        };
        let mut parts: Vec<Segment> = self
            .modules
            .iter()
            .flat_map(|module| [word("module"), module.clone()])
            .collect();
        if self.is_data {
            parts.push(word("data"));
        }
        parts.push(word(&self.resource_type));
        parts.push(Segment {
            name: self.name.clone(),
            key: self.key.clone(),
        });
        parts
    }

    pub fn without_key(&self) -> Self {
        Self {
            key: None,
            ..self.clone()
        }
    }

    /// The same resource instance, with its leading `from` modules exchanged for `to`.
    pub fn rebased(&self, from: &[Segment], to: &[Segment]) -> Option<Self> {
        let modules = [to, self.modules.strip_prefix(from)?].concat();
        Some(Self {
            modules,
            ..self.clone()
        })
    }

    /// Returns the module paths of two addresses without their common ending.
    /// For example, `module.a.module.db` and `module.b.module.db` give `module.a` and `module.b`.
    pub fn differing_modules<'a>(&'a self, other: &'a Self) -> (&'a [Segment], &'a [Segment]) {
        let shared = self
            .modules
            .iter()
            .rev()
            .zip(other.modules.iter().rev())
            .take_while(|(a, b)| a == b)
            .count();
        (
            &self.modules[..self.modules.len() - shared],
            &other.modules[..other.modules.len() - shared],
        )
    }
}

pub fn parse_module_path(text: &str) -> Option<Vec<Segment>> {
    let (modules, rest) = split_modules(segments(text)?);
    rest.is_empty().then_some(modules)
}

/// Fails with a clear message if an address is nested too deeply to be parsed.
pub fn check_depth(text: &str) -> Result<()> {
    let is_too_deep = text.len() > MOST_MODULES * "module.".len()
        && segments(text).is_some_and(|all| split_modules(all).0.len() > MOST_MODULES);
    if is_too_deep { Err(too_deep()) } else { Ok(()) }
}

pub fn too_deep() -> anyhow::Error {
    anyhow!("an address is nested more than {MOST_MODULES} modules deep, which is the limit")
}

pub fn module_path(modules: &[Segment]) -> String {
    modules
        .iter()
        .map(|module| format!("module.{module}"))
        .collect::<Vec<_>>()
        .join(".")
}

/// Reads `a.b[0].c["k"]`. Of several keys in a row, which only references have, the first is kept.
pub fn segments(mut text: &str) -> Option<Vec<Segment>> {
    let mut found = Vec::new();
    loop {
        let (name, mut rest) = text.split_at(text.find(['.', '[']).unwrap_or(text.len()));
        if name.is_empty()
            || !name
                .chars()
                .all(|c| !c.is_ascii() || c.is_alphanumeric() || c == '_' || c == '-')
        {
            return None;
        }
        let mut key = None;
        while let Some(inside) = rest.strip_prefix('[') {
            let (parsed, after) = read_key(inside)?;
            key = key.or(Some(parsed));
            rest = after;
        }
        found.push(Segment {
            name: name.to_owned(),
            key,
        });
        if rest.is_empty() {
            return Some(found);
        }
        text = rest.strip_prefix('.')?;
    }
}

fn split_modules(mut segments: Vec<Segment>) -> (Vec<Segment>, Vec<Segment>) {
    let pairs = segments
        .chunks_exact(2)
        .take_while(|pair| pair[0].name == "module")
        .count();
    let rest = segments.split_off(pairs * 2);
    (segments.into_iter().skip(1).step_by(2).collect(), rest)
}

fn read_key(text: &str) -> Option<(Key, &str)> {
    let Some(quoted) = text.strip_prefix('"') else {
        let (digits, rest) = text.split_once(']')?;
        return Some((Key::Index(digits.parse().ok()?), rest));
    };
    let mut name = String::new();
    let mut chars = quoted.chars();
    loop {
        name.push(match chars.next()? {
            '"' => break,
            '\\' => read_escape(&mut chars)?,
            plain => plain,
        });
    }
    let name = name.replace("$${", "${").replace("%%{", "%{");
    Some((Key::Name(name), chars.as_str().strip_prefix(']')?))
}

/// Reads the escape that follows a backslash in a quoted HCL string.
pub fn read_escape(chars: &mut std::str::Chars) -> Option<char> {
    let digits = match chars.next()? {
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        'x' => 2,
        'u' => 4,
        'U' => 8,
        other => return matches!(other, '"' | '\\').then_some(other),
    };
    char::from_u32(u32::from_str_radix(&chars.take(digits).collect::<String>(), 16).ok()?)
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Index(index) => write!(f, "[{index}]"),
            Self::Name(name) => write!(f, "[{}]", hcl_string(name)),
        }
    }
}

impl fmt::Display for Segment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)?;
        self.key.iter().try_for_each(|key| key.fmt(f))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.modules
            .iter()
            .try_for_each(|module| write!(f, "module.{module}."))?;
        f.write_str(&self.local_name())?;
        self.key.iter().try_for_each(|key| key.fmt(f))
    }
}

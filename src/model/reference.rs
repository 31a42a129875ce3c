//! A reference in an expression, and what it means. Every walk through a configuration resolves references here.

use crate::model::address::Key;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reference {
    /// The dotted names, without any index.
    pub names: Vec<String>,
    pub pick: Pick,
}

/// Which instance a reference means.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Pick {
    /// The reference has no index, or has a splat, so it means every instance.
    All,
    Literal(Key),
    /// The index is the referring instance's own `count.index` or `each.key`.
    Own,
    Computed,
}

/// What a reference leads to. A `path` holds the names that follow, such as `["api"]` in `local.sizes.api`.
pub enum Referent<'a> {
    Variable {
        name: &'a str,
        path: &'a [String],
    },
    Local {
        name: &'a str,
        path: &'a [String],
    },
    /// `each.value`, which comes from the `for_each` of the referring block.
    EachValue,
    /// `each.key` or `count.index`.
    OwnKey,
    /// `path` starts with the output's name. It is empty for a reference to the whole module.
    Output {
        call: &'a str,
        path: &'a [String],
    },
    Workspace,
    /// `names` is `[TYPE, NAME]` or `["data", TYPE, NAME]`. The variable of a `for` looks the same, and has no block.
    Block {
        names: &'a [String],
        is_data: bool,
        attribute: Option<&'a String>,
    },
}

impl Reference {
    pub fn referent(&self) -> Option<Referent<'_>> {
        let [first, second, path @ ..] = &self.names[..] else {
            return None;
        };
        Some(match (first.as_str(), second.as_str()) {
            ("var", name) => Referent::Variable { name, path },
            ("local", name) => Referent::Local { name, path },
            ("each", "value") => Referent::EachValue,
            ("each" | "count", _) => Referent::OwnKey,
            ("module", call) => Referent::Output { call, path },
            ("terraform" | "tofu", "workspace") => Referent::Workspace,
            (first, _) => {
                let is_data = first == "data";
                let (names, rest) = self.names.split_at_checked(2 + usize::from(is_data))?;
                Referent::Block {
                    names,
                    is_data,
                    attribute: rest.first(),
                }
            }
        })
    }

    pub fn is_own_key(&self) -> bool {
        self.names.len() == 2 && matches!(self.referent(), Some(Referent::OwnKey | Referent::EachValue))
    }
}

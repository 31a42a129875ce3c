//! What an expression refers to, and which instance it picks.

use crate::config::hcl::Expression;
use crate::config::hcl::tokens::Token;
use crate::model::{Key, Pick, Reference, Segment};

/// The results of these functions are not known until the apply, whatever their arguments.
const UNPREDICTABLE_FUNCTIONS: [&str; 3] = ["timestamp", "uuid", "bcrypt"];

/// One `.name`, `[index]` or splat after a value.
enum ReferenceStep<'a> {
    Name(&'a str),
    /// An index, with the tokens inside its brackets.
    Index(Pick, &'a [Token]),
    Splat,
}

impl Expression {
    pub fn references(&self) -> Vec<Reference> {
        references(&self.0)
    }

    pub fn is_unpredictable(&self) -> bool {
        calls_an_unpredictable_function(&self.0)
    }

    /// Reads the expression as an address in a `moved` or `removed` block.
    pub fn as_address(&self) -> Option<Vec<Segment>> {
        let [Token::Word(root, _), rest @ ..] = self.bare() else {
            return None;
        };
        let (steps, []) = steps(rest) else { return None };
        let segment = |name: &str| Segment {
            name: name.to_owned(),
            key: None,
        };
        let mut found = vec![segment(root)];
        for step in steps {
            match step {
                ReferenceStep::Name(name) => found.push(segment(name)),
                ReferenceStep::Index(Pick::Literal(key), _) => found.last_mut()?.key = Some(key),
                ReferenceStep::Index(..) | ReferenceStep::Splat => return None,
            }
        }
        Some(found)
    }
}

fn references(mut tokens: &[Token]) -> Vec<Reference> {
    let mut found = Vec::new();
    loop {
        // `root` is the name that starts a reference, such as `var` in `var.size`. For a function call, a bracket or a
        // template there is no root, and `inside` has the references within it.
        let (root, inside, rest) = match tokens {
            [] => return found,
            [Token::Word(function, _), Token::Group('(', arguments), rest @ ..] => {
                (None, of_call(function, arguments), rest)
            }
            [Token::Word(keyword, _), rest @ ..] if keyword == "in" || keyword == "if" => {
                tokens = rest;
                continue;
            }
            [Token::Word(name, _), rest @ ..] => (Some(name), Vec::new(), rest),
            [Token::Group(_, inside), rest @ ..] => (None, references(inside), rest),
            [Token::Template(parts), rest @ ..] => {
                (None, parts.iter().flat_map(|part| references(part)).collect(), rest)
            }
            [_, rest @ ..] => {
                tokens = rest;
                continue;
            }
        };
        let following;
        (following, tokens) = steps(rest);
        let (mut names, mut pick) = (Vec::from_iter(root.cloned()), None);
        for step in &following {
            match step {
                ReferenceStep::Name(name) => names.push((*name).to_owned()),
                ReferenceStep::Index(own, index) => {
                    pick = pick.or(Some(own.clone()));
                    found.extend(references(index));
                }
                ReferenceStep::Splat => {}
            }
        }
        match (root, pick.unwrap_or(Pick::All)) {
            (Some(_), _) if following.is_empty() => {}
            (Some(_), pick) => found.push(Reference { names, pick }),
            // In `sort(aws_instance.web[*].id)[0]`, the index is into the function's result, and names no instance.
            (None, Pick::Literal(_)) => found.extend(picked(inside, &Pick::Computed)),
            (None, pick) => found.extend(picked(inside, &pick)),
        }
    }
}

fn of_call(function: &str, arguments: &[Token]) -> Vec<Reference> {
    let mut parts = arguments.split(|token| *token == Token::Symbol(','));
    match (function, parts.next(), parts.next()) {
        ("element", Some(list), Some(index)) => [picked(references(list), &pick_of(index)), references(index)].concat(),
        _ => references(arguments),
    }
}

/// Applies `pick` to each reference that picks no instance yet, as for a list or map that is indexed afterwards.
fn picked(mut references: Vec<Reference>, pick: &Pick) -> Vec<Reference> {
    for reference in references.iter_mut().filter(|reference| reference.pick == Pick::All) {
        reference.pick = pick.clone();
    }
    references
}

/// The steps that the tokens start with, and the tokens after those.
fn steps(mut tokens: &[Token]) -> (Vec<ReferenceStep<'_>>, &[Token]) {
    let mut found = Vec::new();
    loop {
        let (step, length) = match tokens {
            [Token::Symbol('.'), Token::Word(name, _), ..] => (ReferenceStep::Name(name), 2),
            [Token::Symbol('.'), Token::Digits(_), ..] => (ReferenceStep::Index(pick_of(&tokens[1..2]), &[]), 2),
            [Token::Symbol('.'), Token::Symbol('*'), ..] => (ReferenceStep::Splat, 2),
            [Token::Group('[', index), ..] if index[..] == [Token::Symbol('*')] => (ReferenceStep::Splat, 1),
            [Token::Group('[', index), ..] => (ReferenceStep::Index(pick_of(index), index), 1),
            _ => return (found, tokens),
        };
        found.push(step);
        tokens = &tokens[length..];
    }
}

fn pick_of(index: &[Token]) -> Pick {
    let mut branches = index.rsplitn(3, |token| matches!(token, Token::Symbol('?' | ':')));
    // In `var.single ? 0 : count.index`, the index is the instance's own key whenever there are several instances.
    if let (Some(one), Some(other), Some(_condition)) = (branches.next(), branches.next(), branches.next()) {
        return match (pick_of(one), pick_of(other)) {
            (Pick::Own, Pick::Literal(_)) | (Pick::Literal(_), Pick::Own) => Pick::Own,
            _ => Pick::Computed,
        };
    }
    match index {
        [Token::Text(name)] => Pick::Literal(Key::Name(name.clone())),
        [Token::Digits(digits)] => digits
            .parse()
            .map_or(Pick::Computed, |index| Pick::Literal(Key::Index(index))),
        [Token::Word(..), Token::Symbol('.'), Token::Word(..)]
            if references(index).iter().any(Reference::is_own_key) =>
        {
            Pick::Own
        }
        _ => Pick::Computed,
    }
}

fn calls_an_unpredictable_function(tokens: &[Token]) -> bool {
    let is_such_a_call = |pair: &[Token]| matches!(pair, [Token::Word(name, _), Token::Group('(', _)] if UNPREDICTABLE_FUNCTIONS.contains(&name.as_str()));
    tokens.windows(2).any(is_such_a_call)
        || tokens.iter().any(|token| match token {
            Token::Group(_, inside) => calls_an_unpredictable_function(inside),
            Token::Template(parts) => parts.iter().any(|part| calls_an_unpredictable_function(part)),
            _ => false,
        })
}

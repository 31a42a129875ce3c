//! HCL as blocks and arguments.
//!
//! Terraform has already accepted each file, and brackets and line ends alone give its structure. So expressions stay
//! lists of tokens, and no expression can make a file unreadable. The parsers on crates.io each reject some valid
//! expressions: hcl-edit rejects a multi-line conditional in a `for`, and tree-sitter-hcl rejects the number `1e5`.

mod definitions;
pub mod json;
mod references;
mod tokens;

use std::ops::Range;

use tokens::Token;

#[derive(Debug, Clone, Default)]
pub struct Body {
    pub arguments: Vec<Argument>,
    pub blocks: Vec<Block>,
}

#[derive(Debug, Clone)]
pub struct Argument {
    pub name: String,
    pub value: Expression,
    /// The bytes from the argument's name to the end of its value.
    pub span: Range<usize>,
}

#[derive(Debug, Clone, Default)]
pub struct Block {
    pub kind: String,
    pub labels: Vec<String>,
    pub body: Body,
    pub offset: usize,
}

#[derive(Debug, Clone, Default)]
pub struct Expression(Vec<Token>);

pub fn parse(text: &str) -> Option<Body> {
    Body::of(tokens::of_code(text)?, text.len())
}

impl Body {
    pub fn value(&self, name: &str) -> Option<&Expression> {
        let found = self.arguments.iter().find(|argument| argument.name == name);
        found.map(|argument| &argument.value)
    }

    pub fn blocks_of<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Block> {
        self.blocks.iter().filter(move |block| block.kind == kind)
    }

    pub fn has_block(&self, kind: &str) -> bool {
        self.blocks_of(kind).next().is_some()
    }

    /// Calls `visit` for each argument at any depth, with the blocks that enclose the argument.
    /// `around` holds the blocks that enclose this body.
    pub fn visit_arguments<'a>(&'a self, around: &mut Vec<&'a Block>, visit: &mut dyn FnMut(&[&Block], &Argument)) {
        self.arguments.iter().for_each(|argument| visit(around, argument));
        for block in &self.blocks {
            around.push(block);
            block.body.visit_arguments(around, visit);
            around.pop();
        }
    }

    fn of(tokens: Vec<Token>, end: usize) -> Option<Self> {
        let (mut body, mut line) = (Self::default(), Vec::new());
        for token in tokens.into_iter().chain([Token::LineEnd(end)]) {
            match token {
                Token::LineEnd(_) if line.is_empty() => {}
                Token::LineEnd(end) => body.add_line(std::mem::take(&mut line), end)?,
                other => line.push(other),
            }
        }
        Some(body)
    }

    fn add_line(&mut self, mut line: Vec<Token>, end: usize) -> Option<()> {
        let Token::Word(name, offset) = line.remove(0) else {
            return None;
        };
        if line.first() == Some(&Token::Symbol('=')) {
            line.remove(0);
            self.arguments.push(Argument {
                name,
                value: Expression(line),
                span: offset..end,
            });
            return Some(());
        }
        let Token::Group('{', inside) = line.pop()? else {
            return None;
        };
        let labels = line.iter().map(|label| label.name().map(str::to_owned));
        self.blocks.push(Block {
            kind: name,
            labels: labels.collect::<Option<_>>()?,
            body: Self::of(inside, end)?,
            offset,
        });
        Some(())
    }
}

impl Block {
    /// Returns the labels joined by dots, such as `aws_vpc.main`.
    pub fn name(&self) -> String {
        self.labels.join(".")
    }

    /// Returns the attribute that this nested block sets.
    pub fn attribute(&self) -> &str {
        self.labels.first().filter(|_| self.is_dynamic()).unwrap_or(&self.kind)
    }

    pub fn is_dynamic(&self) -> bool {
        self.kind == "dynamic"
    }
}

impl Expression {
    pub fn as_str(&self) -> Option<&str> {
        match self.bare() {
            [Token::Text(text)] => Some(text),
            _ => None,
        }
    }

    /// True if the expression is this keyword, such as `false` or `destroy`, with or without quotes.
    /// Terraform accepts most keywords in quotes too.
    pub fn is(&self, keyword: &str) -> bool {
        matches!(self.bare(), [only] if only.name() == Some(keyword))
    }

    pub fn is_object(&self) -> bool {
        matches!(self.bare(), [Token::Group('{', _)])
    }

    /// The strings in a list.
    pub fn strings(&self) -> Vec<&str> {
        match self.bare() {
            [Token::Group('[', items)] => items.iter().filter_map(Token::name).collect(),
            _ => Vec::new(),
        }
    }

    /// The value under one key of an object.
    pub fn field(&self, name: &str) -> Option<Self> {
        let [Token::Group('{', entries)] = self.bare() else {
            return None;
        };
        let mut entries = entries.split(|token| matches!(token, Token::LineEnd(_) | Token::Symbol(',')));
        entries.find_map(|entry| match entry {
            [key, Token::Symbol('=' | ':'), value @ ..] if key.name() == Some(name) => Some(Self(value.to_vec())),
            _ => None,
        })
    }

    /// Returns the expression's text, with `*` for each unknown part. `resolve` is asked about each reference and call.
    pub fn as_pattern(&self, resolve: &dyn Fn(&[&str]) -> Option<String>) -> String {
        match self.bare() {
            [Token::Text(text)] => text.clone(),
            [Token::Template(parts)] => parts
                .iter()
                .map(|part| Self(part.clone()).as_pattern(resolve))
                .collect(),
            [Token::Word(function, _), Token::Group('(', _)] => resolve(&[function]).unwrap_or("*".into()),
            [Token::Word(first, _), Token::Symbol('.'), Token::Word(second, _)] => {
                resolve(&[first, second]).unwrap_or("*".into())
            }
            _ => "*".into(),
        }
    }

    /// Returns the tokens without the parentheses around them.
    fn bare(&self) -> &[Token] {
        let mut tokens = &self.0[..];
        while let [Token::Group('(', inside)] = tokens {
            tokens = inside;
        }
        tokens
    }
}

impl Token {
    /// A label or a key, with or without quotes.
    fn name(&self) -> Option<&str> {
        match self {
            Self::Word(name, _) | Self::Text(name) => Some(name),
            _ => None,
        }
    }
}

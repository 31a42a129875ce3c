//! Splits HCL into words, strings and bracketed groups.

use crate::model::read_escape;

/// The limit on nesting. It is far beyond what anybody writes, and well within a thread's stack.
const MOST_LEVELS: usize = 200;

#[derive(Debug, Clone, PartialEq)]
pub enum Token {
    /// An identifier or a keyword, with its offset in the file.
    Word(String, usize),
    Digits(String),
    Symbol(char),
    /// A line end, with its offset.
    /// It is only kept where it ends something: at the top level, and directly inside braces.
    LineEnd(usize),
    /// An opening bracket, and the tokens up to its closing one.
    Group(char, Vec<Token>),
    /// A string or a heredoc without any `${…}` or `%{…}`.
    Text(String),
    /// Any other string: what stands in each `${…}` and `%{…}`, and the text between them.
    Template(Vec<Vec<Token>>),
}

/// Splits code into tokens. Returns `None` if a bracket, string or comment is not closed, or brackets nest too deeply.
pub fn of_code(text: &str) -> Option<Vec<Token>> {
    Scanner::new(text).code(None)
}

/// Reads a template whose quotes and escapes are already resolved, as a JSON string's are.
pub fn of_template(text: &str) -> Option<Token> {
    Scanner::new(text).template(Ending::Input)
}

struct Scanner<'a> {
    rest: &'a str,
    length: usize,
    level: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Ending<'a> {
    Quote,
    /// A heredoc's marker, alone on its line.
    Line(&'a str),
    Input,
}

impl<'a> Scanner<'a> {
    fn new(text: &'a str) -> Self {
        Self {
            rest: text,
            length: text.len(),
            level: 0,
        }
    }

    fn code(&mut self, closing: Option<char>) -> Option<Vec<Token>> {
        self.level += 1;
        if self.level > MOST_LEVELS {
            return None;
        }
        let mut tokens = Vec::new();
        loop {
            let offset = self.length - self.rest.len();
            let next = self.rest.chars().next();
            if next == closing {
                self.take();
                self.level -= 1;
                return Some(tokens);
            }
            let next = next?;
            if self.skip("\n") || self.skip("#") || self.skip("//") {
                if next != '\n' {
                    self.take_while(|c| c != '\n');
                }
                tokens.push(Token::LineEnd(offset));
            } else if self.skip("/*") {
                self.rest = self.rest.split_once("*/")?.1;
            } else if next.is_whitespace() {
                self.take();
            } else if next.is_ascii_digit() {
                tokens.push(Token::Digits(self.take_while(|c| c.is_ascii_digit()).to_owned()));
            } else if next != '-' && is_in_a_word(next) {
                tokens.push(Token::Word(self.take_while(is_in_a_word).to_owned(), offset));
            } else if self.skip("<<") {
                tokens.push(self.heredoc()?);
            } else {
                tokens.push(match self.take()? {
                    '"' => self.template(Ending::Quote)?,
                    '(' => Token::Group('(', without_line_ends(self.code(Some(')'))?)),
                    '[' => Token::Group('[', without_line_ends(self.code(Some(']'))?)),
                    '{' => Token::Group('{', in_braces(self.code(Some('}'))?)),
                    ')' | ']' | '}' => return None,
                    symbol => Token::Symbol(symbol),
                });
            }
        }
    }

    fn heredoc(&mut self) -> Option<Token> {
        let is_indented = self.skip("-");
        let (marker, rest) = self.rest.split_once('\n')?;
        self.rest = rest;
        Some(match self.template(Ending::Line(marker.trim()))? {
            Token::Text(text) if is_indented => Token::Text(textwrap::dedent(&text)),
            other => other,
        })
    }

    fn template(&mut self, ending: Ending) -> Option<Token> {
        let (mut text, mut parts) = (String::new(), Vec::new());
        let mut starts_a_line = true;
        while !self.skip_ending(ending, starts_a_line) {
            starts_a_line = self.rest.starts_with('\n');
            if self.skip("$${") {
                text += "${";
            } else if self.skip("%%{") {
                text += "%{";
            } else if self.skip("${") || self.skip("%{") {
                parts.push(vec![Token::Text(std::mem::take(&mut text))]);
                parts.push(without_line_ends(self.code(Some('}'))?));
            } else if ending == Ending::Quote && self.skip("\\") {
                text.push(self.escape()?);
            } else {
                text.push(self.take()?);
            }
        }
        Some(if parts.is_empty() {
            Token::Text(text)
        } else {
            parts.push(vec![Token::Text(text)]);
            Token::Template(parts)
        })
    }

    fn skip_ending(&mut self, ending: Ending, starts_a_line: bool) -> bool {
        match ending {
            Ending::Quote => self.skip("\""),
            Ending::Input => self.rest.is_empty(),
            Ending::Line(_) if !starts_a_line => false,
            Ending::Line(marker) => {
                let line = self.rest.split('\n').next().unwrap_or_default();
                line.trim() == marker && self.skip(line)
            }
        }
    }

    fn escape(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let escaped = read_escape(&mut chars);
        self.rest = chars.as_str();
        escaped
    }

    fn skip(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) = self
            .rest
            .split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        taken
    }
}

fn is_in_a_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-' || !c.is_ascii()
}

/// Drops the line ends from a `for` expression, which may span lines, unlike an object's entry or a block's argument.
fn in_braces(tokens: Vec<Token>) -> Vec<Token> {
    let mut words = tokens.iter().filter(|token| !matches!(token, Token::LineEnd(_)));
    match (words.next(), words.next()) {
        (Some(Token::Word(first, _)), Some(Token::Word(..))) if first == "for" => without_line_ends(tokens),
        _ => tokens,
    }
}

fn without_line_ends(mut tokens: Vec<Token>) -> Vec<Token> {
    tokens.retain(|token| !matches!(token, Token::LineEnd(_)));
    tokens
}

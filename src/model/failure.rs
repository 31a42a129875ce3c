//! An error with what to do about it. It travels inside `anyhow::Error`, beside the plain errors of files and parsers.

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Failure(String);

impl Failure {
    pub fn new(problem: impl Into<String>) -> Self {
        Self(problem.into())
    }

    /// Appends advice to the message. A hint that starts with a capital becomes a sentence of its own.
    pub fn hint(self, hint: impl Into<String>) -> Self {
        let hint = hint.into();
        Self(format!(
            "{}{} {hint}",
            self.0,
            if hint.starts_with(char::is_uppercase) { '.' } else { ';' }
        ))
    }
}

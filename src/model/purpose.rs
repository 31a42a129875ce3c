//! What an apply is for.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Apply,
    Destroy,
    Refresh,
    Invoke,
}

//! What is kept in the store only so that Terraform can read it later.

mod bookmarks;
mod sealed;

//! Reads text as users save it, with or without a byte order mark.

use std::borrow::Cow;
use std::path::Path;

use anyhow::Result;

use crate::platform::limit;

/// Decodes UTF-8, or UTF-16 after a byte order mark. It never fails, since Terraform takes any bytes in a comment.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

pub fn read_file(path: &Path) -> Result<String> {
    Ok(decode(&limit::TEXT.read_file("it", path)?).into_owned())
}

/// Like `read_file`, but for a path that the user named, which may be a pipe.
pub fn read_given(path: &Path) -> Result<String> {
    Ok(decode(&limit::TEXT.read_given("it", path)?).into_owned())
}

//! Reads what `git cat-file --batch` prints.

use itertools::Itertools;

/// An object's id and its content.
type Object<'a> = (String, &'a [u8]);

/// Returns one entry for each requested object, which is `None` if git lacks it. Cut-off output gives `None`.
pub fn objects(mut printed: &[u8]) -> Option<Vec<Option<Object<'_>>>> {
    let mut found = Vec::new();
    while let Some(end) = memchr::memchr(b'\n', printed) {
        let header = String::from_utf8_lossy(&printed[..end]).into_owned();
        printed = &printed[end + 1..];
        let Some((id, _, size)) = header.split(' ').collect_tuple() else {
            found.push(None);
            continue;
        };
        let (content, after) = printed.split_at_checked(size.parse().ok()?)?;
        found.push(Some((id.to_owned(), content)));
        printed = after.get(1..)?;
    }
    Some(found)
}

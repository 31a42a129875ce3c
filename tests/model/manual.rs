//! The manual's links lead somewhere.

use std::path::Path;
use std::{env, fs};

fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
    words.replace(|c: char| !c.is_alphanumeric() && c != '-', "")
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = walkdir::WalkDir::new(top.join("docs")).into_iter();
    let pages = files
        .map(|entry| entry.unwrap().into_path())
        .filter(|path| path.is_file());
    for page in pages.chain(["README.md", "CHANGELOG.md"].map(|name| top.join(name))) {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let has_it = |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted);
            assert!(
                target.exists() && (wanted.is_empty() || has_it(fs::read_to_string(&target).unwrap())),
                "{}: {link}",
                page.display()
            );
        }
    }
}

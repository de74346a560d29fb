//! The Markdown pages: their links, their code and their lists.

use std::collections::{BTreeSet, HashMap};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::*;

#[derive(Default)]
struct Page {
    anchors: Vec<String>,
    links: Vec<String>,
    has_rust: bool,
}

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let is_kept = |c: &char| c.is_alphanumeric() || " -_".contains(*c);
    String::from_iter(heading.to_lowercase().chars().filter(is_kept)).replace(' ', "-")
}

impl Page {
    fn parse(text: &str) -> Self {
        let (mut page, mut heading) = (Self::default(), String::new());
        for event in Parser::new_ext(text, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Heading { .. }) => heading.clear(),
                Event::Text(text) | Event::Code(text) => heading += &text,
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&heading)),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                    page.has_rust |= language.starts_with("rust");
                }
                _ => {}
            }
        }
        page
    }
}

/// Every page, by its path from the root with forward slashes.
fn pages() -> HashMap<String, Page> {
    let page = |path: PathBuf| {
        let name = path.to_str().unwrap().replace('\\', "/");
        (name, Page::parse(&read(path)))
    };
    files("", &["md"]).into_iter().map(page).collect()
}

/// The path from the root that the relative `link` on `page` leads to.
fn resolve(page: &str, link: &str) -> String {
    if link.is_empty() {
        return page.into();
    }
    let mut path = Vec::from_iter(page.split('/'));
    path.pop();
    for step in link.split('/') {
        if step != ".." || path.pop().is_none() {
            path.push(step);
        }
    }
    path.join("/")
}

#[test]
fn relative_links_and_anchors_resolve() {
    let (pages, mut faults) = (pages(), Vec::new());
    assert!(pages["README.md"].links.contains(&"docs/model.md".into()));
    for (name, page) in &pages {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = resolve(name, file);
            let has_anchor = |page: &Page| page.anchors.iter().any(|known| known == anchor);
            let resolves = match anchor {
                "" => root().join(target).exists(),
                _ => pages.get(&target).is_some_and(has_anchor),
            };
            faults.extend((!resolves).then(|| format!("{name}: {link} leads nowhere")));
        }
    }
    assert_none(faults);
}

#[test]
fn the_readme_lists_every_page() {
    let pages = pages();
    let is_missing =
        |name: &&String| name.starts_with("docs/") && !pages["README.md"].links.contains(name);
    let missing = pages.keys().filter(is_missing);
    assert_none(missing.map(|name| format!("README.md does not link to {name}")));
}

#[test]
fn every_page_with_rust_is_a_documentation_test() {
    let (pages, tested) = (pages(), read("checks/src/lib.rs"));
    // The front page of the crate is tested with it.
    let is_tested =
        |name: &str| name == "runtime/README.md" || tested.contains(&format!("\"../../{name}\""));
    let untested = pages
        .iter()
        .filter(|(name, page)| page.has_rust && !is_tested(name));
    assert_none(untested.map(|(name, _)| format!("checks/src/lib.rs does not include {name}")));
}

fn settings_in(texts: impl IntoIterator<Item = String>) -> BTreeSet<String> {
    let text = String::from_iter(texts);
    let is_setting = |word: &&str| {
        word.strip_prefix("WYCL_")
            .is_some_and(|name| !name.is_empty())
    };
    words(&text).filter(is_setting).map(String::from).collect()
}

fn without_unit_tests(source: String) -> String {
    source.split("\nmod tests {").next().unwrap().into()
}

#[test]
fn the_settings_of_the_code_are_those_of_the_manual() {
    let crates = [
        "runtime",
        "shaders",
        "wgsl",
        "cpu",
        "thread",
        "bindings/python",
    ];
    let rust = crates.map(|folder| files(format!("{folder}/src"), &["rs"]));
    let sources = rust
        .into_iter()
        .flatten()
        .chain(files("bindings/python/wycl", &["py"]));
    let product = settings_in(sources.map(read).map(without_unit_tests));
    assert!(product.contains("WYCL_LOG"));
    assert_eq!(product, settings_in([read("docs/settings.md")]));

    // The others are those of tests, and may be on any page.
    let others = |extensions| &settings_in(files("", extensions).into_iter().map(read)) - &product;
    assert_eq!(others(&["rs", "py"][..]), others(&["md"]));
}

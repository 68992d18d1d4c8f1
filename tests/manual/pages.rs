//! Reads what the other modules check out of Markdown.

use std::fs;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::support::repository;

/// The README, then the pages of `docs/`.
pub static PAGES: LazyLock<Vec<Page>> = LazyLock::new(|| {
    let files = fs::read_dir(repository("docs")).unwrap();
    let mut paths: Vec<_> = files
        .map(|file| format!("docs/{}", file.unwrap().file_name().display()))
        .filter(|path| path.ends_with(".md"))
        .chain(["README.md".to_owned()])
        .collect();
    paths.sort();
    let read = |path: &String| Page::parse(path, &fs::read_to_string(repository(path)).unwrap());
    paths.iter().map(read).collect()
});

/// Some text of a page, with the line on which it starts.
#[derive(Debug)]
pub struct Passage {
    pub line: usize,
    pub text: String,
}

pub struct Block {
    pub language: String,
    pub code: Passage,
}

#[derive(Default)]
pub struct Page {
    /// From the root of the repository.
    pub path: String,
    pub blocks: Vec<Block>,
    /// Code inside sentences and tables.
    pub spans: Vec<Passage>,
    /// The targets of links and images.
    pub links: Vec<Passage>,
    pub anchors: Vec<String>,
}

impl Page {
    pub fn parse(path: &str, markdown: &str) -> Self {
        let mut page = Self {
            path: path.to_owned(),
            ..Self::default()
        };
        let (mut heading, mut is_in_block) = (None::<String>, false);
        for (event, range) in Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter() {
            let passage = |text: &str| Passage {
                line: markdown[..range.start].matches('\n').count() + 1,
                text: text.to_owned(),
            };
            if let (Some(heading), Event::Text(text) | Event::Code(text)) = (&mut heading, &event) {
                heading.push_str(text);
            }
            match event {
                Event::Start(Tag::Heading { .. }) => heading = Some(String::new()),
                Event::End(TagEnd::Heading(_)) => page.add_anchor(&heading.take().unwrap()),
                Event::Start(Tag::CodeBlock(kind)) => {
                    let (mut code, mut language) = (passage(""), String::new());
                    if let CodeBlockKind::Fenced(name) = kind {
                        (code.line, language) = (code.line + 1, name.into_string());
                    }
                    page.blocks.push(Block { language, code });
                    is_in_block = true;
                }
                Event::Text(text) if is_in_block => {
                    page.blocks.last_mut().unwrap().code.text += &text;
                }
                Event::End(TagEnd::CodeBlock) => is_in_block = false,
                Event::Code(text) => page.spans.push(passage(&text)),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(passage(&dest_url));
                }
                _ => {}
            }
        }
        page
    }

    /// By GitHub's rule, which numbers a heading that comes again.
    fn add_anchor(&mut self, heading: &str) {
        let mut stem = heading.to_lowercase().replace(' ', "-");
        stem.retain(|it| it.is_alphanumeric() || "-_".contains(it));
        let numbered = (1..).map(|number| format!("{stem}-{number}"));
        let mut candidates = std::iter::once(stem.clone()).chain(numbered);
        let anchor = candidates.find(|it| !self.anchors.contains(it)).unwrap();
        self.anchors.push(anchor);
    }

    /// The file's name without its folder and ending.
    pub fn name(&self) -> &str {
        let file = self.path.trim_start_matches("docs/");
        file.trim_end_matches(".md")
    }

    /// The page's code, in blocks or not.
    pub fn code(&self) -> impl Iterator<Item = &Passage> {
        self.blocks.iter().map(|it| &it.code).chain(&self.spans)
    }

    pub fn fault(&self, line: usize, cause: impl std::fmt::Display) -> String {
        format!("{}:{line}: {cause}", self.path)
    }
}

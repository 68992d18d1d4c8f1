//! Reads the tables and trees of Caliper's reports by the places of their titles.
#![allow(dead_code, reason = "each test file uses a part")]

pub struct TextTable {
    header: String,
    /// Each with its first cell, which in a tree is the whole path.
    lines: Vec<(String, String)>,
}

impl TextTable {
    /// It ends at an empty line or a note.
    pub fn new(text: &str) -> Self {
        let mut all = text
            .lines()
            .take_while(|it| !it.is_empty() && !it.starts_with("ergscope:"));
        let header = all.next().expect("nothing was printed").to_owned();
        let second = header.split_whitespace().nth(1).unwrap();
        let (width, mut above) = (header.find(second).unwrap(), Vec::new());
        let lines = all.map(|line| {
            let (cell, name) = (&line[..width], line[..width].trim());
            let is_indented = header.starts_with("Path");
            above.truncate(usize::from(is_indented) * cell.find(name).unwrap().div_ceil(2));
            above.push(name);
            (above.join("/"), line.to_owned())
        });
        let lines = lines.collect();
        Self { header, lines }
    }

    #[track_caller]
    pub fn assert_titles(&self, titles: &[&str]) {
        let words = Vec::from_iter(self.header.split_whitespace());
        assert_eq!(words.join(" "), titles.join(" "));
    }

    pub fn paths(&self) -> Vec<String> {
        self.lines.iter().map(|it| it.0.clone()).collect()
    }

    /// Numbers are aligned right, so they end where the next title's gap starts.
    fn cell(&self, line: &str, title: &str) -> Option<f64> {
        let start = self.header.find(&format!(" {title} ")).expect(title) + 1;
        let rest = &self.header[start + title.len()..];
        let end = self.header.len() - rest.trim_start().len();
        line.get(start..end)?.trim().parse().ok()
    }

    /// Of the path's line, or of the first of its several that has one.
    #[track_caller]
    pub fn number(&self, path: &str, title: &str) -> f64 {
        let several = format!("{path}/|-");
        let mut lines = self
            .lines
            .iter()
            .filter(|it| it.0 == path || it.0 == several);
        let found = lines.find_map(|it| self.cell(&it.1, title));
        found.unwrap_or_else(|| {
            panic!(
                "no {title} for {path} in {}\n{:#?}",
                self.header, self.lines
            )
        })
    }

    pub fn sum(&self, title: &str) -> f64 {
        self.lines
            .iter()
            .filter_map(|it| self.cell(&it.1, title))
            .sum()
    }
}

//! One input of the fuzzer: a byte that chooses the command, then files, each after `\n@@@ NAME\n`.

pub const MARK: &[u8] = b"\n@@@ ";

#[derive(Default)]
pub struct Bundle<'a> {
    pub command: u8,
    pub files: Vec<(&'a str, &'a [u8])>,
}

/// A mutated name must not lead out of the scratch folder.
fn is_safe(name: &str) -> bool {
    let is_plain = |step: &str| {
        let is_allowed = |it: u8| it.is_ascii_alphanumeric() || b"._-".contains(&it);
        (1..100).contains(&step.len()) && !step.starts_with('.') && step.bytes().all(is_allowed)
    };
    name.splitn(2, '/').all(is_plain)
}

impl<'a> Bundle<'a> {
    /// Leaves out the files that have no usable name.
    pub fn parse(input: &'a [u8]) -> Self {
        let Some((&command, mut rest)) = input.split_first() else {
            return Self::default();
        };
        let mut files = Vec::new();
        while let Some(named) = rest.strip_prefix(MARK) {
            let end = named
                .windows(MARK.len())
                .position(|it| it[0] == b'\n' && it == MARK);
            let end = end.unwrap_or(named.len());
            let mut pieces = named[..end].splitn(2, |&it| it == b'\n');
            let name = pieces.next().and_then(|it| str::from_utf8(it).ok());
            files.extend(name.filter(|it| is_safe(it)).zip(pieces.next()));
            rest = &named[end..];
        }
        Self { command, files }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let files = self.files.iter();
        let pieces = files.flat_map(|&(name, content)| [MARK, name.as_bytes(), b"\n", content]);
        [&[self.command][..]]
            .into_iter()
            .chain(pieces)
            .flatten()
            .copied()
            .collect()
    }

    /// Empty if there is no such file.
    pub fn file(&self, name: &str) -> &'a [u8] {
        let found = self.files.iter().find(|it| it.0 == name);
        found.map_or(&[], |it| it.1)
    }
}

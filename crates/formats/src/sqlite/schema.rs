//! A table's columns, from the statement that created it.

/// In their order. The table's constraints follow them, and give names that no row has a value for.
pub(super) fn columns(mut sql: &str) -> Vec<String> {
    let (mut names, mut depth, mut starts_column) = (Vec::new(), 0, false);
    while let Some(token) = next_token(&mut sql) {
        if std::mem::take(&mut starts_column) {
            names.push(token.trim_matches(['"', '`', '\'', '[', ']']).to_owned());
        }
        depth += i32::from(token == "(") - i32::from(token == ")");
        starts_column = depth == 1 && matches!(token, "(" | ",");
    }
    names
}

/// A word, a text in quotes or a sign.
fn next_token<'a>(sql: &mut &'a str) -> Option<&'a str> {
    loop {
        let rest = sql.trim_start();
        let through = |start: usize, end: &str| {
            let found = rest[start..].find(end);
            found.map_or(rest.len(), |at| start + at + end.len())
        };
        let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        let (length, is_comment) = match rest.chars().next()? {
            '-' if rest.starts_with("--") => (through(2, "\n"), true),
            '/' if rest.starts_with("/*") => (through(2, "*/"), true),
            '"' | '`' | '\'' => (through(1, &rest[..1]), false),
            '[' => (through(1, "]"), false),
            first if is_in_word(first) => (
                rest.len() - rest.trim_start_matches(is_in_word).len(),
                false,
            ),
            sign => (sign.len_utf8(), false),
        };
        *sql = &rest[length..];
        if !is_comment {
            return Some(&rest[..length]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_in_comments_quotes_and_brackets_start_no_column() {
        let sql = "CREATE TABLE `a(b` (\"id\" INTEGER, -- one, two\n [end] TEXT DEFAULT 'x,''y', \
                   kind TEXT CHECK (kind IN ('A', 'B')), /* , */ `größe` DECIMAL(1, 2))";
        assert_eq!(columns(sql), ["id", "end", "kind", "größe"]);
    }
}

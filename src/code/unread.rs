//! Says which code could not be read, in one warning however much there is.

use std::collections::BTreeSet;

use ergscope_model::{Warning, code};
use ergscope_symbols::Unreadable;

const MAX_NAMED: usize = 3;

#[derive(Default)]
pub struct Unread {
    causes: BTreeSet<String>,
    was_replaced: bool,
}

impl Unread {
    pub fn add(&mut self, name: &str, cause: Unreadable) {
        self.was_replaced |= matches!(cause, Unreadable::Missing | Unreadable::Changed);
        self.causes.insert(format!("{name} {cause}"));
    }

    pub fn warning(self) -> Option<Warning> {
        self.causes.first()?;
        let more = self.causes.len().saturating_sub(MAX_NAMED);
        let mut causes: Vec<_> = self.causes.into_iter().take(MAX_NAMED).collect();
        causes.extend((more > 0).then(|| format!("and {more} more")));
        let cure = match self.was_replaced {
            true => "; keep a copy of each in a folder that ERGSCOPE_DEBUG_PATH names",
            false => "",
        };
        let causes = causes.join(", ");
        let message = format!("some code has no function names or lines: {causes}{cure}");
        Some(Warning::new(code::NO_SYMBOLS, message))
    }
}

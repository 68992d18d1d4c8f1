//! Keeps track of a lane's open regions that are filtered out, so that their exits are too.

/// For each: how many regions that are kept lie around it.
#[derive(Default)]
pub struct Hidden {
    /// The innermost one's, and 1 more; 0 if there is none.
    innermost: usize,
    outer: Vec<usize>,
}

impl Hidden {
    /// Opens one inside `depth` kept regions.
    #[inline(never)]
    pub fn enter(&mut self, depth: usize) {
        // No writer has more regions open, unless its memory was overwritten.
        if self.outer.len() < ergscope_model::MAX_DEPTH {
            let outer = std::mem::replace(&mut self.innermost, depth + 1);
            self.outer.push(outer);
        }
    }

    /// Closes the innermost region if it is hidden, and returns whether it was.
    #[inline(always)]
    pub fn exit(&mut self, depth: usize) -> bool {
        let is_hidden = self.innermost == depth + 1;
        if is_hidden {
            self.innermost = self.outer.pop().unwrap_or(0);
        }
        is_hidden
    }

    /// Closes regions until the writer's outermost `keep` are left. `depth` kept ones are open;
    /// returns how many stay so.
    pub fn truncate(&mut self, mut depth: usize, keep: usize) -> usize {
        while depth + self.outer.len() > keep {
            if !self.exit(depth) {
                let Some(less) = depth.checked_sub(1) else {
                    return 0;
                };
                depth = less;
            }
        }
        depth
    }
}

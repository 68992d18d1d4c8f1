//! Keeps a remote node's last processes at their exit until its file is closed.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

use crate::door::Mapping;

/// A process waits at its exit for as long as this exists.
pub struct Hold(Arc<Mapping>);

impl Hold {
    pub(crate) fn new(mapping: Arc<Mapping>) -> Self {
        mapping.pool().header().holds_exit.store(1, Release);
        Self(mapping)
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.0.pool().header().exit_ticks.load(Relaxed) != 0
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.pool().header().holds_exit.store(0, Release);
    }
}

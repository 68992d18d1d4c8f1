//! Notices a run with `--torch` in which PyTorch was never met.

use ergscope_model::{Warning, code};

use crate::Run;

/// It goes by the whole run, because a launcher's node has no PyTorch.
pub fn warning(run: &Run) -> Option<Warning> {
    let has = |key| run.metadata.contains_key(key);
    let message = "--torch saw no process import PyTorch; it is loaded through PYTHONPATH, so look \
                   for a script that replaces that variable, and for Python's -I, -E or -S";
    (has("ergscope.torch") && !has("torch.version") && run.complete)
        .then(|| Warning::new(code::NOT_MEASURED, message))
}

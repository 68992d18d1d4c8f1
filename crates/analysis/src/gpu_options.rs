//! Notices options for GPUs in a run that gave them nothing to work on.

use ergscope_model::{Kind, Warning, code};

use crate::{Row, Run, Selection};

/// It goes by the whole run, because a launcher's node has no GPU work.
pub fn warnings(run: &Run, selection: &Selection, regions: &[Row]) -> Vec<Warning> {
    let is_whole = run.complete
        && selection.since.or(selection.until).is_none()
        && selection.region.is_none()
        && selection.ranks.is_none();
    let options = run.metadata.get("ergscope.gpu_options");
    let warning = |option: &str| {
        let (kind, what) = match option {
            "--gpu-arguments" | "--hsa-calls" => (Kind::GpuApi, "call"),
            _ => (Kind::Kernel, "kernel"),
        };
        let message = format!(
            "{option} did nothing, because no GPU {what} was recorded; `ergscope doctor` shows \
             which GPUs can be traced"
        );
        (regions.iter().all(|row| row.kind != kind))
            .then(|| Warning::new(code::NOT_MEASURED, message))
    };
    let options = options.filter(|_| is_whole).into_iter();
    (options.flat_map(|all| all.split(' ')).filter_map(warning)).collect()
}

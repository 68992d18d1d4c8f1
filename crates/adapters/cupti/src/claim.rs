//! Becomes CUPTI's client, unless it has one.

use std::ptr;

use ergscope_adapter_common::library;
use ergscope_adapter_common::snapshot::Snapshot;
use ergscope_adapter_common::{Missing, held};

use crate::buffers::{on_filled, on_request};
use crate::calls::on_call;
use crate::functions::{Cupti, MULTIPLE_SUBSCRIBERS, SUCCESS, Status, Subscriber};

pub const CUPTI: &str = "CUPTI";

/// Subscribes and registers our buffers. On failure another client finds everything as it was.
pub fn claim(cupti: &Cupti) -> Result<Subscriber, Missing> {
    if cupti.kinds_enabled() > Some(0) {
        return Err(held(CUPTI));
    }
    let mut subscriber = 0;
    // SAFETY: the pointer is to a live handle, and the callback stays loaded.
    let status = unsafe { (cupti.subscribe)(&mut subscriber, on_call, ptr::null_mut()) };
    check(cupti, status)?;
    register_buffers(cupti).inspect_err(|_| {
        // SAFETY: the subscriber is ours.
        unsafe { (cupti.unsubscribe)(subscriber) };
    })?;
    Ok(subscriber)
}

/// A client of records need not subscribe, and before `kinds_enabled` no call reveals one.
fn register_buffers(cupti: &Cupti) -> Result<(), Missing> {
    let file = library::loaded()
        .into_iter()
        .find(|file| file.path == cupti.path);
    let before = file.as_ref().and_then(Snapshot::of);
    // SAFETY: the callbacks stay loaded.
    let status = unsafe { (cupti.register_buffers)(on_request, on_filled) };
    check(cupti, status)?;
    let displaced: Vec<_> = [on_request as *const (), on_filled as *const ()]
        .into_iter()
        .filter_map(|ours| before.as_ref()?.changed_to(ours as usize))
        .filter(|change| change.former != 0)
        .collect();
    displaced.iter().for_each(|change| change.undo());
    if displaced.is_empty() {
        Ok(())
    } else {
        Err(held(CUPTI))
    }
}

pub fn check(cupti: &Cupti, status: Status) -> Result<(), Missing> {
    match status {
        SUCCESS => Ok(()),
        MULTIPLE_SUBSCRIBERS => Err(held(CUPTI)),
        _ => Err(Missing::new(
            format!(
                "{} refused with {}",
                cupti.path.display(),
                cupti.describe(status)
            ),
            "use a CUPTI that is no older than the GPU and no newer than the driver",
        )),
    }
}

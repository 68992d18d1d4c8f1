//! What the writer of outputs is sent: the channels, each with this process's globals.
//!
//! A run has one value for each key of its metadata, whichever process set that last.

use ergscope_caliper_config::{Channel, encode};
use ergscope_wire::standalone::MAX_REQUEST_BYTES;

use crate::{adiak, context};

/// A longer value, such as the list of libraries, is left to the run's metadata.
const MAX_GLOBAL_BYTES: usize = 4096;

/// Encoding adds this to a global, and at most doubles its letters.
const FRAME_BYTES: usize = 16;

pub fn of(mut channels: Vec<Channel>) -> String {
    let mut all = adiak::values();
    all.extend(context::globals());
    let mut room = MAX_REQUEST_BYTES / 4 / channels.len().max(1);
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    let all = all.into_iter().map(|(key, value)| (text(key), text(value)));
    let globals = Vec::from_iter(all.filter(|(key, value)| {
        let bytes = key.len() + value.len() + FRAME_BYTES;
        let fits = bytes <= room.min(MAX_GLOBAL_BYTES);
        room -= if fits { bytes } else { 0 };
        fits
    }));
    for channel in &mut channels {
        // Those of the config string come last, and so win.
        channel.globals.splice(..0, globals.iter().cloned());
    }
    encode(&channels)
}

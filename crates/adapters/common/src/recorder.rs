//! The adapter's side of the interface to `libergscope.so`.

use std::sync::OnceLock;

use ergscope_wire::adapter::{
    Activity, Api, ENTRY_POINT, EntryPoint, NameKind, Origin, Shape, Text, VERSION,
};
use ergscope_wire::detail::{Detail, Subject};

use crate::{Missing, guest, library};

/// What a transfer did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Direction {
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
    HostToHost,
    PeerToPeer,
    Memset,
    Other,
}

impl Direction {
    fn name(self) -> &'static str {
        match self {
            Self::HostToDevice => "host_to_device",
            Self::DeviceToHost => "device_to_host",
            Self::DeviceToDevice => "device_to_device",
            Self::HostToHost => "host_to_host",
            Self::PeerToPeer => "peer_to_peer",
            Self::Memset => "memset",
            Self::Other => "other",
        }
    }
}

/// The recorder of a measured process.
#[derive(Clone, Copy)]
pub struct Recorder(&'static Api);

impl Recorder {
    /// Sets the adapter up as a guest of this process. Gives nothing if the process is not
    /// measured, or on any call but the first.
    pub fn connect() -> Option<Self> {
        static CONNECTED: OnceLock<()> = OnceLock::new();
        let recorder = Self::find()?;
        CONNECTED.set(()).ok()?;
        guest::move_in();
        library::stay_loaded();
        Some(recorder)
    }

    /// The recorder, if this process is measured now.
    pub fn find() -> Option<Self> {
        // SAFETY: the name ends in NUL.
        let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, ENTRY_POINT.as_ptr()) };
        // SAFETY: the symbol has this type by contract, and null is `None`.
        let entry: Option<EntryPoint> = unsafe { std::mem::transmute(address) };
        entry?(VERSION).map(Self)
    }

    /// Has `hook` called before a tool writes in mid-run.
    pub fn before_delivery(self, hook: extern "C" fn()) {
        (self.0.before_delivery)(hook);
    }

    /// The id of a name.
    pub fn define(self, kind: NameKind, text: &[u8]) -> u32 {
        (self.0.define)(kind, Text::new(text))
    }

    /// The id of a name for the code at `address`.
    pub fn define_code(self, kind: NameKind, address: usize) -> u32 {
        (self.0.define_code)(kind, address, Text::new(b""))
    }

    /// The id of a kind of transfer.
    pub fn define_copy(self, direction: Direction) -> u32 {
        self.define(NameKind::Copy, direction.name().as_bytes())
    }

    /// Opens a region on this thread.
    #[inline]
    pub fn enter(self, name: u32) {
        (self.0.enter)(name);
    }

    /// Closes a region on this thread.
    #[inline]
    pub fn exit(self, name: u32) {
        (self.0.exit)(name);
    }

    /// This thread's open regions, now.
    #[inline]
    pub fn origin(self) -> Origin {
        crate::callers::origin(self, || (self.0.origin)())
    }

    /// Records finished GPU work.
    pub fn activity(self, activity: &Activity) {
        (self.0.activity)(activity);
    }

    /// Records a finished kernel with its shape.
    pub fn kernel(self, activity: &Activity, shape: &Shape) {
        (self.0.kernel)(activity, shape);
    }

    /// Records a value that belongs to the call at `origin`, which is all zeros if none is known.
    pub fn detail(self, origin: Origin, subject: Subject, value: f64) {
        let detail = Detail {
            subject,
            value,
            origin,
        };
        (self.0.detail)(&detail.to_words());
    }

    /// Records the arguments of the call that this thread has entered, as `name=value, …`.
    pub fn arguments(self, text: &str) {
        (self.0.arguments)(Text::new(text.as_bytes()));
    }

    /// Stores a code object's file under `id`: a hash of it that is not 0.
    pub fn code(self, id: u64, file: &[u8]) {
        (self.0.code)(id, Text::new(file));
    }

    /// Pauses or resumes measuring in this process.
    pub fn switch(self, measuring: bool) {
        (self.0.switch)(0, measuring);
    }

    /// Whether the process waits for `ergscope_resume`.
    pub fn is_paused(self) -> bool {
        (self.0.is_paused)()
    }

    /// Adds to the run's metadata.
    pub fn metadata(self, key: &str, value: &str) {
        (self.0.metadata)(Text::new(key.as_bytes()), Text::new(value.as_bytes()));
    }

    /// Counts records that were lost.
    pub fn dropped(self, records: u64) {
        if records > 0 {
            (self.0.dropped)(records);
        }
    }

    /// Adds a warning with a report code and a sentence with the cure.
    pub fn warn(self, code: &str, message: &str) {
        (self.0.warn)(Text::new(code.as_bytes()), Text::new(message.as_bytes()));
    }

    /// Warns that something was not recorded.
    pub fn not_measured(self, message: &str) {
        self.warn("not_measured", message);
    }

    /// Warns that no work of `platform` (CUDA, HIP) is recorded in this process.
    pub fn cannot_trace(self, platform: &str, why: &Missing) {
        let Missing { reason, cure } = why;
        self.not_measured(&format!(
            "{platform} kernels, copies and calls were not recorded: {reason}; {cure}"
        ));
    }

    /// Warns that another profiler has just taken over the vendor's `tracer`.
    pub fn yielded(self, platform: &str, tracer: &str) {
        let when = match guest::process_age_s() {
            Some(age) => format!("from {age:.1} s after the process started"),
            None => "for the rest of the process".to_owned(),
        };
        self.not_measured(&format!(
            "{platform} kernels, copies and calls were not recorded {when}: ergscope yielded \
             {tracer} to the program's own profiler; turn that profiler off to record them"
        ));
    }
}

/// Another profiler had the vendor's `tracer` before us.
pub fn held(tracer: &str) -> Missing {
    Missing::new(
        format!("ergscope yielded {tracer} to another profiler, which held it from the start"),
        "turn that profiler off to record them",
    )
}

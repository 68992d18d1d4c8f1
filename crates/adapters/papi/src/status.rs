//! PAPI's error codes, and the way from a C call into Rust and back.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};

use ergscope_adapter_common::{Missing, guarded, library};

use crate::process;

pub const OK: c_int = 0;

/// The codes that we return.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Invalid = -1,
    System = -3,
    Component = -4,
    Lost = -5,
    Bug = -6,
    NoEvent = -7,
    Conflict = -8,
    NotRunning = -9,
    Running = -10,
    NoSet = -11,
    NotPreset = -12,
    Other = -14,
    Permission = -15,
    NotInitialised = -16,
    NoComponent = -17,
    Unsupported = -18,
    Disabled = -25,
    Delayed = -26,
}

/// By the code's magnitude.
const MESSAGES: [&CStr; 29] = [
    c"No error",
    c"Invalid argument",
    c"Out of memory",
    c"A system call failed",
    c"The component cannot do this",
    c"A counter or sensor gave no value",
    c"An error inside ergscope; please report it",
    c"Event does not exist",
    c"The event cannot be counted beside the others",
    c"The event set is not running",
    c"The event set is running",
    c"There is no such event set",
    c"The code is not that of a preset",
    c"The machine has no counters",
    c"Unknown error",
    c"Permission denied",
    c"PAPI_library_init has not been called",
    c"There is no such component, or the event set has none yet",
    c"Not supported",
    c"Not implemented",
    c"The buffer is too small",
    c"The event set's domain does not allow this",
    c"An attribute of the event is missing or wrong",
    c"There are too many events or attributes",
    c"These features do not go together",
    c"The event's component is disabled",
    c"The component starts when it is first used",
    c"The event needs several passes",
    c"Part of the component is disabled",
];

pub fn message(code: c_int) -> Option<&'static CStr> {
    let index = usize::try_from(code.checked_neg()?).ok()?;
    MESSAGES.get(index).copied()
}

/// Why a call did not do its job.
#[derive(Clone, Debug)]
pub struct Failure {
    pub(crate) code: Code,
    /// The cause and the cure, where the code alone would leave the user guessing.
    pub why: Option<String>,
}

pub type Outcome<T = ()> = Result<T, Failure>;

impl Code {
    pub fn because(self, why: String) -> Failure {
        Failure {
            code: self,
            why: Some(why),
        }
    }

    pub fn for_event(self, name: &str, Missing { reason, cure }: &Missing) -> Failure {
        self.because(format!("{name} cannot be counted: {reason}; {cure}"))
    }
}

impl Failure {
    /// Warns of its cause, if it has one.
    pub(crate) fn tell(&self) {
        self.why.iter().for_each(|why| process::warn(why));
    }
}

impl From<Code> for Failure {
    fn from(code: Code) -> Self {
        Self { code, why: None }
    }
}

/// Several causes as one warning.
pub fn joined(causes: &[String]) -> String {
    causes.join(". ").replace("?. ", "? ")
}

pub fn require(condition: bool, otherwise: Code) -> Outcome {
    condition.then_some(()).ok_or(otherwise.into())
}

pub fn unsupported(what: &str, cure: &str) -> Failure {
    Code::Unsupported.because(format!("{what} is not supported; {cure}"))
}

thread_local! {
    pub static LAST: Cell<c_int> = const { Cell::new(OK) };
}

/// Runs `work` for a C caller, who gets its number or its error's code.
pub fn answer(work: impl FnOnce() -> Outcome<c_int>) -> c_int {
    let fail = |failure: Failure| {
        failure.tell();
        LAST.set(failure.code as c_int);
        failure.code as c_int
    };
    guarded(|| work().unwrap_or_else(fail)).unwrap_or(Code::Bug as c_int)
}

/// [`answer`] for work that has none.
pub fn status(work: impl FnOnce() -> Outcome) -> c_int {
    answer(|| work().map(|()| OK))
}

/// A caller's text. Bytes that are not UTF-8 are replaced.
///
/// # Safety
/// `start` must be null or point to text that ends in NUL.
pub unsafe fn text(start: *const c_char) -> Outcome<String> {
    // SAFETY: the caller's promise.
    let text = unsafe { library::text(start) }.ok_or(Code::Invalid)?;
    Ok(text.to_string_lossy().into_owned())
}

/// As much of `text` as fits, and NULs.
pub fn field<const BYTES: usize>(text: &str) -> [u8; BYTES] {
    let mut field = [0; BYTES];
    let length = text.len().min(BYTES - 1);
    field[..length].copy_from_slice(&text.as_bytes()[..length]);
    field
}

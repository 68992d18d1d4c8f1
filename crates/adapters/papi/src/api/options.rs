//! Domains, multiplexing and the other options.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use super::info;
use crate::machine::Machine;
use crate::sets::{self, USER};
use crate::status::{Code, OK, Outcome, answer, require, status, unsupported};

const DEBUG: c_int = 2;
const MULTIPLEX: c_int = 3;
pub const DEFAULT_DOMAIN: c_int = 4;
pub const DOMAIN: c_int = 5;
const DEFAULT_GRANULARITY: c_int = 6;
const GRANULARITY: c_int = 7;
const MULTIPLEXED_COUNTERS: c_int = 11;
const CLOCK_RATE: c_int = 14;
const COUNTERS: c_int = 15;
const MACHINE: c_int = 16;
const EXECUTABLE: c_int = 17;
const CPUS: c_int = 18;
const VERSION: c_int = 21;
const COMPONENT: c_int = 22;
const INHERIT: c_int = 28;

/// `PAPI_GRN_THR`.
pub const THREAD: c_int = 1;

static DEFAULT: AtomicI32 = AtomicI32::new(USER);

/// The members of `PAPI_option_t` that are used.
#[repr(C)]
pub union Setting {
    /// For a domain or granularity: a component, a set and the value. For the rest, a set comes first.
    pub numbers: [c_int; 3],
    address: *const c_void,
}

pub fn default_domain() -> c_int {
    DEFAULT.load(Relaxed)
}

fn checked_domain(domain: c_int) -> Outcome<c_int> {
    require((1..=0xf).contains(&domain), Code::Invalid)?;
    let cure = "count with PAPI_DOM_ALL and with PAPI_DOM_USER, and subtract";
    let refusal = || unsupported("a domain without PAPI_DOM_USER", cure);
    (domain & USER != 0).then_some(domain).ok_or_else(refusal)
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_set_domain(domain: c_int) -> c_int {
    status(|| checked_domain(domain).map(|domain| DEFAULT.store(domain, Relaxed)))
}

/// Only the CPU's events have a domain.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_set_cmp_domain(domain: c_int, index: c_int) -> c_int {
    if index == 0 {
        PAPI_set_domain(domain)
    } else {
        OK
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_set_granularity(granularity: c_int) -> c_int {
    let refusal = || unsupported("a granularity but PAPI_GRN_THR", "count in each thread");
    status(|| (granularity == THREAD).then_some(()).ok_or_else(refusal))
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_set_cmp_granularity(granularity: c_int, _index: c_int) -> c_int {
    PAPI_set_granularity(granularity)
}

/// Causes are printed at every level, and the program is never ended.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_set_debug(level: c_int) -> c_int {
    status(|| require((0..=2).contains(&level), Code::Invalid))
}

/// The kernel multiplexes whenever it has to.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_multiplex_init() -> c_int {
    OK
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_set_multiplex(handle: c_int) -> c_int {
    status(|| {
        sets::with_stopped(handle, |set| {
            set.component.ok_or(Code::NoComponent)?;
            require(
                !std::mem::replace(&mut set.is_multiplexed, true),
                Code::Invalid,
            )
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_multiplex(handle: c_int) -> c_int {
    answer(|| Ok(sets::with(handle, |set| Ok(set.is_multiplexed.into())).unwrap_or(0)))
}

fn unknown(option: c_int) -> Outcome<c_int> {
    let cure = "docs/migrating.md lists the options";
    Err(unsupported(&format!("option {option}"), cure))
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_set_opt(option: c_int, setting: Option<&Setting>) -> c_int {
    answer(|| {
        // SAFETY: any bits are numbers.
        let [first, second, value] = unsafe { setting.ok_or(Code::Invalid)?.numbers };
        match option {
            DEBUG => Ok(PAPI_set_debug(first)),
            MULTIPLEX => Ok(PAPI_set_multiplex(first)),
            DEFAULT_DOMAIN => Ok(PAPI_set_domain(value)),
            DOMAIN => sets::with_stopped(second, |set| {
                set.domain = checked_domain(value)?;
                Ok(OK)
            }),
            DEFAULT_GRANULARITY | GRANULARITY => Ok(PAPI_set_granularity(value)),
            INHERIT if second == 0 => Ok(OK),
            INHERIT => Err(unsupported(
                "PAPI_INHERIT_ALL",
                "count in each thread and child",
            )),
            _ => unknown(option),
        }
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_opt(option: c_int, setting: Option<&mut Setting>) -> c_int {
    PAPI_get_cmp_opt(option, setting, 0)
}

#[unsafe(no_mangle)]
extern "C" fn PAPI_get_cmp_opt(
    option: c_int,
    setting: Option<&mut Setting>,
    index: c_int,
) -> c_int {
    answer(|| match option {
        CLOCK_RATE => Ok(Machine::get().max_mhz),
        CPUS => Ok(Machine::get().cpus_a_node),
        COUNTERS | MULTIPLEXED_COUNTERS => Ok(info::PAPI_num_cmp_hwctrs(index)),
        VERSION => Ok(i32::from_be_bytes(crate::VERSION)),
        DEFAULT_DOMAIN => Ok(default_domain()),
        DEFAULT_GRANULARITY => Ok(THREAD),
        MULTIPLEX | DOMAIN | GRANULARITY => {
            // SAFETY: any bits are numbers.
            let numbers = unsafe { &mut setting.ok_or(Code::Invalid)?.numbers };
            numbers[2] = match option {
                MULTIPLEX => return Ok(PAPI_get_multiplex(numbers[0])),
                DOMAIN => sets::with(numbers[1], |set| Ok(set.domain))?,
                _ => THREAD,
            };
            Ok(OK)
        }
        MACHINE | EXECUTABLE | COMPONENT => {
            let executable = || info::PAPI_get_executable_info().ok_or(Code::Bug);
            let address = match option {
                MACHINE => ptr::from_ref(Machine::get()).cast(),
                EXECUTABLE => ptr::from_ref(executable()?).cast(),
                _ => info::PAPI_get_component_info(index),
            };
            require(!address.is_null(), Code::NoComponent)?;
            setting.ok_or(Code::Invalid)?.address = address;
            Ok(OK)
        }
        _ => unknown(option),
    })
}

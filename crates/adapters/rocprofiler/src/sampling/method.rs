//! How, and how often, one GPU is sampled.

use std::ffi::c_void;
use std::mem::offset_of;
use std::{fmt, slice};

use ergscope_adapter_common::rocm::Version;
use ergscope_adapter_common::{Missing, PcSampling};

use crate::abi::{SUCCESS, Status};
use crate::sdk::{Buffer, Context, Failure, Gpu, Sdk, call};

const STOCHASTIC: u32 = 1;
const HOST_TRAP: u32 = 2;

const INSTRUCTIONS: u32 = 1;
const CYCLES: u32 = 2;
const POWERS_OF_TWO: u64 = 1;

/// Statuses, which are one lower in version 0.4.
const CONFIGURED: Status = 15;
const NOT_IMPLEMENTED: Status = 17;
const OLD_DRIVER: Status = 28;
const NOT_AVAILABLE: Status = 37;

const INSTALL_DRIVER: &str = "install the driver of ROCm 6.4 or later";

/// Another process may take a GPU between our question and our request.
const ATTEMPTS: usize = 3;

/// A way in which a GPU can be sampled. One that is sampled already offers only that interval.
#[derive(Clone, Copy)]
#[repr(C)]
struct Offer {
    size: u64,
    method: u32,
    unit: u32,
    shortest: u64,
    longest: u64,
    flags: u64,
}

const _: () = assert!(size_of::<Offer>() == 40 && offset_of!(Offer, shortest) == 16);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Method {
    kind: u32,
    unit: u32,
    pub interval: u64,
}

impl fmt::Display for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let kind = match self.kind {
            STOCHASTIC => "stochastic",
            _ => "host-trap",
        };
        let unit = match self.unit {
            INSTRUCTIONS => "instructions",
            CYCLES => "cycles",
            _ => "µs",
        };
        write!(formatter, "{kind}, every {} {unit}", self.interval)
    }
}

impl Offer {
    /// The allowed interval that is nearest to `wish`, which is about a millisecond by default.
    fn method(&self, wish: Option<u64>) -> Option<Method> {
        let usual = match self.unit {
            INSTRUCTIONS | CYCLES => 1 << 20,
            _ => 1000,
        };
        let (wish, allowed) = (wish.unwrap_or(usual), self.shortest.max(1)..=self.longest);
        let interval = if self.flags & POWERS_OF_TWO != 0 {
            let powers = (0..u64::BITS).map(|exponent| 1 << exponent);
            let powers = powers.filter(|power| allowed.contains(power));
            powers.min_by_key(|power| wish.abs_diff(*power))
        } else {
            (!allowed.is_empty()).then(|| wish.clamp(*allowed.start(), *allowed.end()))
        };
        Some(Method {
            kind: self.method,
            unit: self.unit,
            interval: interval?,
        })
    }
}

/// What the user wants of one GPU.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub sdk: Sdk,
    pub version: Version,
    pub gpu: &'a Gpu,
    pub wish: PcSampling,
    pub interval: Option<u64>,
}

impl Request<'_> {
    /// The methods that would do, the best first.
    pub fn methods(self) -> Result<Vec<Method>, Missing> {
        let mut offers = self.offers()?;
        // Earlier versions do not decode stochastic samples.
        let kinds = &[STOCHASTIC, HOST_TRAP][usize::from(self.version.major == 0)..];
        offers.retain(|offer| kinds.contains(&offer.method));
        offers.sort_by_key(|offer| offer.method);
        let offered = offers.iter().filter_map(|it| it.method(self.interval));
        let (wanted, others): (Vec<_>, _) = offered.partition(|method| match self.wish {
            PcSampling::Any => true,
            PcSampling::Stochastic => method.kind == STOCHASTIC,
            PcSampling::HostTrap => method.kind == HOST_TRAP,
        });
        match (wanted.is_empty(), others.first()) {
            (false, _) => Ok(wanted),
            (true, Some(other)) => Err(Missing::new(
                format!("it offers only another method ({other})"),
                "give --pc-sampling without one",
            )),
            (true, None) => Err(Missing::new(
                "it offers no method of sampling",
                "use an MI200 or MI300 GPU with the driver of ROCm 6.4 or later",
            )),
        }
    }

    fn offers(self) -> Result<Vec<Offer>, Missing> {
        type Visit = unsafe extern "C" fn(*const Offer, usize, *mut c_void) -> Status;
        unsafe extern "C" fn visit(all: *const Offer, n: usize, to: *mut c_void) -> Status {
            // SAFETY: the SDK passes `n` offers, each of which begins with its size, and `to` is
            // the list below.
            unsafe {
                if n > 0 {
                    let is_known = all.cast::<u64>().read() == size_of::<Offer>() as u64;
                    *to.cast() = is_known.then(|| slice::from_raw_parts(all, n).to_vec());
                }
            }
            SUCCESS
        }
        let mut offers = Some(Vec::<Offer>::new());
        call!(self.sdk, "query_pc_sampling_agent_configurations"(
            self.gpu.agent => u64, visit => Visit, (&raw mut offers).cast() => *mut c_void
        ))
        .map_err(|failure| self.explain(&failure))?;
        let reason = "the SDK describes its methods in an unknown way";
        offers.ok_or_else(|| Missing::new(reason, "use a newer ergscope"))
    }

    /// Has the GPU's samples sent to `buffer`, by the best method that it accepts.
    pub fn configure(self, context: Context, buffer: Buffer) -> Result<Method, Missing> {
        let mut refusal = Failure::Absent(String::new());
        for _ in 0..ATTEMPTS {
            for method in self.methods()? {
                // Versions before 0.6 have no last argument, and C lets them ignore it.
                match call!(self.sdk, "configure_pc_sampling_service"(
                    context.id => u64,
                    self.gpu.agent => u64,
                    method.kind => u32,
                    method.unit => u32,
                    method.interval => u64,
                    buffer.id => u64,
                    0 => u32
                )) {
                    Ok(()) => return Ok(method),
                    Err(failure) => refusal = failure,
                }
            }
        }
        Err(self.explain(&refusal))
    }

    fn explain(self, failure: &Failure) -> Missing {
        let shift = Status::from((self.version.major, self.version.minor) == (0, 4));
        let status = match failure {
            Failure::Status(_, status) => status + shift,
            Failure::Absent(_) => NOT_IMPLEMENTED,
        };
        match status {
            NOT_AVAILABLE => Missing::new(
                "it is taken by another sampler or a debugger, or this ROCm cannot sample it",
                "run without the other tool",
            ),
            OLD_DRIVER => Missing::new("the amdgpu driver cannot sample it", INSTALL_DRIVER),
            NOT_IMPLEMENTED => Missing::new(
                "this rocprofiler-sdk has sampling turned off",
                format!("leave {} set to 1", super::SWITCH),
            ),
            CONFIGURED => Missing::new(
                "another client of the SDK samples in this process",
                "run without other profilers",
            ),
            _ => Missing::new(failure.to_string(), INSTALL_DRIVER),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_is_the_nearest_that_is_allowed() {
        for (unit, [shortest, longest], flags, wish, interval) in [
            (3, [1, u64::MAX], 0, None, Some(1000)),
            (3, [512, 4096], 0, Some(1), Some(512)),
            (3, [777, 777], 0, None, Some(777)),
            (3, [9, 0], 0, None, None),
            (CYCLES, [256, 1 << 31], 1, None, Some(1 << 20)),
            (CYCLES, [256, 1 << 31], 1, Some(5000), Some(4096)),
            (CYCLES, [200, 1 << 31], 1, Some(1), Some(256)),
            (
                CYCLES,
                [256, (1 << 32) - 1],
                1,
                Some(u64::MAX),
                Some(1 << 31),
            ),
            (CYCLES, [300, 400], 1, None, None),
        ] {
            let offer = Offer {
                size: 40,
                method: HOST_TRAP,
                unit,
                shortest,
                longest,
                flags,
            };
            assert_eq!(offer.method(wish).map(|it| it.interval), interval);
        }
    }
}

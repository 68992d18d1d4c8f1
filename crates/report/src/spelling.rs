//! The words that stand for kinds, scopes and methods in every format.

use ergscope_analysis::Method;
use ergscope_model::{Kind, Quantity, Scope, Tenancy};

pub(crate) trait Spelling {
    fn spelling(self) -> &'static str;
}

impl Spelling for Kind {
    fn spelling(self) -> &'static str {
        match self {
            Self::User | Self::Range => "user",
            Self::GpuApi => "gpu_api",
            Self::Kernel => "kernel",
            Self::Copy => "copy",
            Self::Mark => "mark",
            Self::Metric => "metric",
            Self::Device => "device",
            Self::Repeat => "repeat",
            Self::Upkeep => "upkeep",
            Self::Added => "added",
            Self::Label => "label",
            Self::Function => "function",
            Self::OpenMp => "openmp",
            Self::CallSite => "call_site",
            Self::Mpi => "mpi",
        }
    }
}

impl Spelling for Scope {
    fn spelling(self) -> &'static str {
        match self {
            Self::Platform => "platform",
            Self::Package => "package",
            Self::PackagePart => "package_part",
            Self::Memory => "memory",
            Self::Gpu => "gpu",
            Self::Apu => "apu",
            Self::Other => "other",
        }
    }
}

impl Spelling for Method {
    fn spelling(self) -> &'static str {
        match self {
            Self::Integrated => "integrated",
            Self::Fitted => "fitted",
            Self::Shared => "shared",
            Self::Estimated => "estimated",
            Self::Imported => "imported",
        }
    }
}

impl Spelling for Tenancy {
    fn spelling(self) -> &'static str {
        match self {
            Self::Own => "own",
            Self::Shared => "shared",
            Self::Foreign => "foreign",
        }
    }
}

impl Spelling for Quantity {
    fn spelling(self) -> &'static str {
        match self {
            Self::BusyPercent => "busy_percent",
            Self::ClockMhz => "clock_mhz",
            Self::MemoryClockMhz => "memory_clock_mhz",
            Self::TemperatureC => "temperature_c",
            Self::CappedPercent => "capped_percent",
            Self::OverheatedPercent => "overheated_percent",
        }
    }
}

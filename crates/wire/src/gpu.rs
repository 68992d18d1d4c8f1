//! What `run` asks of the GPU adapters beyond tracing.

use core::fmt;

/// How instructions are sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PcSampling {
    /// By the best method that each device offers.
    Any,
    /// By the hardware, which also tells why a wave stalled.
    Stochastic,
    /// By interrupts from the host.
    HostTrap,
}

impl PcSampling {
    /// As users type them.
    pub const NAMES: &[(&str, Self)] = &[
        ("on", Self::Any),
        ("stochastic", Self::Stochastic),
        ("host-trap", Self::HostTrap),
    ];
}

/// The default asks for nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Orders<'a> {
    /// `--gpu-arguments`.
    pub arguments: bool,
    /// `--call-stacks`.
    pub call_stacks: bool,
    /// `--pc-sampling`.
    pub pc_sampling: Option<PcSampling>,
    /// `--pc-interval`, in the unit of the device's method.
    pub pc_interval: Option<u64>,
    /// `--gpu-counters`, with commas between them.
    pub counters: &'a str,
    /// `--kernels`, a regular expression that `regex-lite` accepts; empty for all.
    pub kernels: &'a str,
}

impl<'a> Orders<'a> {
    /// The variable that holds them, as they are displayed.
    pub const VARIABLE: &'static str = "ERGSCOPE_GPU_ORDERS";

    /// The inverse of displaying them.
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut words = text.splitn(6, ';');
        let call_stacks = words.next()? == "true";
        let (arguments, method) = (words.next()? == "true", words.next()?);
        let method = PcSampling::NAMES.iter().find(|(name, _)| *name == method);
        Some(Self {
            arguments,
            call_stacks,
            pc_sampling: method.map(|&(_, method)| method),
            pc_interval: words.next()?.parse().ok().filter(|&interval| interval > 0),
            counters: words.next()?,
            kernels: words.next()?,
        })
    }

    /// The counters' names.
    pub fn counter_names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.counters.split(',').filter(|name| !name.is_empty())
    }
}

impl fmt::Display for Orders<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut methods = PcSampling::NAMES.iter();
        let method = methods.find(|(_, method)| Some(*method) == self.pc_sampling);
        write!(
            formatter,
            "{};{};{};{};{};{}",
            self.call_stacks,
            self.arguments,
            method.map_or("off", |(name, _)| name),
            self.pc_interval.unwrap_or(0),
            self.counters,
            self.kernels
        )
    }
}

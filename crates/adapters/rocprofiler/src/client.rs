//! Our life as a client of the SDK: what we ask it for, when it starts.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use ergscope_adapter_common::rocm::Version;
use ergscope_adapter_common::rocm::variables::{Backend, Orders};
use ergscope_adapter_common::{Missing, gpu_orders, guarded, with_signals_blocked};

use crate::abi::{self, Client};
use crate::arguments::Printer;
use crate::calls::{self, Calls};
use crate::counters::Counting;
use crate::sampling::{self, Sampling};
use crate::sdk::{Buffer, Context, Failure, Gpu, Sdk, unusable};
use crate::{records, symbols, tracer};

static CLIENT: Client = Client {
    size: size_of::<Client>(),
    initialize,
    finalize,
    data: 0,
};

static VERSION: OnceLock<Version> = OnceLock::new();
static OUTCOME: OnceLock<Result<Services, Missing>> = OnceLock::new();

/// What the SDK granted.
pub struct Services {
    pub version: Version,
    pub context: Context,
    pub buffer: Buffer,
    pub gpus: Vec<Gpu>,
    pub calls: Calls,
    pub printer: Option<Printer>,
    pub counting: Option<Counting>,
    pub sampling: Option<Sampling>,
    /// What was asked for and not granted.
    pub refusals: Vec<String>,
}

impl Services {
    /// The place of this agent among the GPUs, unless it is a CPU.
    #[inline]
    pub fn index_of(&self, agent: u64) -> Option<usize> {
        self.gpus.iter().position(|gpu| gpu.agent == agent)
    }
}

/// Nothing until the SDK has started with us among its tools.
pub fn outcome() -> Option<&'static Result<Services, Missing>> {
    OUTCOME.get()
}

pub fn configure(version: Version) -> Option<&'static Client> {
    Orders::inherited().filter(|orders| orders.backend != Backend::Hip)?;
    // A program may start the SDK for itself when HIP's callback traces already.
    (!tracer::is_ruled_out()).then_some(())?;
    // A second copy of the SDK in the process gets no second client.
    VERSION.set(version).ok()?;
    if let Err(why) = version.known() {
        let _ = OUTCOME.set(Err(why));
        return None;
    }
    Some(&CLIENT)
}

extern "C" fn initialize(_finalize: *const c_void, _data: *mut c_void) -> c_int {
    // The SDK starts its thread along with the first buffer.
    guarded(|| {
        let version = *VERSION.get()?;
        OUTCOME.set(with_signals_blocked(|| ask(version))).ok()
    });
    // The SDK ignores a failure. After one, our context is simply never started.
    0
}

extern "C" fn finalize(_data: *mut c_void) {
    guarded(tracer::finish);
}

fn ask(version: Version) -> Result<Services, Missing> {
    let (sdk, file) = Sdk::loaded()
        .min_by_key(|(sdk, _)| !sdk.is_starting())
        .ok_or_else(|| unusable("it is not in a library of its usual name".to_owned()))?;
    // What can be refused comes first: once asked for kernels, it sits in every queue for good.
    let (gpus, orders) = (sdk.gpus()?, gpu_orders());
    let with_hsa = Orders::inherited().is_some_and(|orders| orders.hsa_calls);
    let calls = Calls::of(sdk, with_hsa)?;
    let printer = orders.arguments.then(|| Printer::of(sdk)).transpose()?;
    let context = sdk.context()?;
    let buffer = sdk.buffer(context, records::on_records, 0)?;
    sdk.trace_work(context, buffer, records::on_request)?;

    let mut refusals = Vec::new();
    let mut counting = None;
    if !orders.counters.is_empty() {
        match Counting::start(sdk, &file, version, gpus.len()) {
            Ok(started) => counting = Some(started),
            Err(Missing { reason, cure }) => {
                refusals.push(format!("GPU counters were not recorded: {reason}; {cure}"));
            }
        }
    }
    // `run` refuses the two together, as they can hang the GPU.
    let sampling = match counting {
        None => Sampling::configure(sdk, version, context, &gpus, &mut refusals),
        Some(_) => None,
    };
    match version.major {
        0 => subscribe::<0>(sdk, context, &calls, sampling.is_some()),
        _ => subscribe::<1>(sdk, context, &calls, sampling.is_some()),
    }
    .and_then(|()| sdk.start(context))
    .inspect_err(|_| counting.iter().for_each(Counting::stop))?;
    Ok(Services {
        version,
        context,
        buffer,
        gpus,
        calls,
        printer,
        counting,
        sampling,
        refusals,
    })
}

fn subscribe<const MAJOR: usize>(
    sdk: Sdk,
    context: Context,
    calls: &Calls,
    is_sampling: bool,
) -> Result<(), Failure> {
    if is_sampling {
        let on_enqueue = sampling::on_enqueue::<MAJOR>;
        sdk.subscribe(context, abi::DISPATCH, &[abi::ENQUEUE], on_enqueue)?;
    }
    sdk.subscribe(context, abi::CODE_OBJECT, &[], symbols::on_event::<MAJOR>)?;
    for (kind, mut operations) in calls.wanted().filter(|(_, ids)| !ids.is_empty()) {
        if operations.iter().any(|&id| id >= abi::FILTERED_OPERATIONS) {
            operations.clear();
        }
        sdk.subscribe(context, kind, &operations, calls::on_event::<MAJOR>)?;
    }
    Ok(())
}

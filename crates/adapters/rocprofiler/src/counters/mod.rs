//! Hardware counters for each kernel.
//!
//! The SDK asks which set to count as a kernel is submitted, and later gives a value for each
//! instance of each counter. Meanwhile it runs kernels one at a time: each GPU's, and before
//! version 0.6 the whole process's.

pub mod catalogue;
pub mod formula;
mod plan;

use std::mem::{MaybeUninit, offset_of};
use std::path::Path;
use std::sync::Mutex;

use ergscope_adapter_common::counters::Rotation;
use ergscope_adapter_common::kernels::Filter;
use ergscope_adapter_common::rocm::Version;
use ergscope_adapter_common::{
    Missing, Origin, Recorder, Subject, gpu_orders, guarded, library, lock,
};

use crate::abi::Dispatch;
use crate::calls;
use crate::recent::Recent;
use crate::sdk::{Context, Failure, Sdk, call};
use crate::tracer::{self, Tracer};
use catalogue::Catalogue;
use plan::Plan;

/// What both callbacks are given, by value. `LATER` is 0 in version 0.4, and 1 after it.
#[repr(C)]
struct Counted<const LATER: usize> {
    size: u64,
    _ids: [u64; 2],
    _times: [[u64; 2]; LATER],
    dispatch: Dispatch,
    _reserved: [MaybeUninit<u8>; 56],
}

/// One instance's value.
#[repr(C)]
struct Value<const LATER: usize> {
    instance: u64,
    value: f64,
    dispatch: u64,
    _user_data: u64,
    _agent: [u64; LATER],
}

const _: () = assert!(size_of::<Counted<0>>() == 152 && offset_of!(Counted<0>, dispatch) == 24);
const _: () = assert!(size_of::<Counted<1>>() == 168 && offset_of!(Counted<1>, dispatch) == 40);
const _: () = assert!(size_of::<Value<0>>() == 32 && size_of::<Value<1>>() == 40);

type OnDispatch<const LATER: usize> = unsafe extern "C" fn(Counted<LATER>, *mut u64, usize, usize);
type OnValues<const LATER: usize> =
    unsafe extern "C" fn(Counted<LATER>, *const Value<LATER>, usize, u64, usize);

pub struct Counting {
    /// Of its own, so that tracing goes on if another client counts already.
    context: Context,
    catalogue: Catalogue,
    state: Mutex<State>,
}

struct State {
    /// For each GPU, from its first kernel on: the SDK makes sets only once HSA runs.
    plans: Vec<Option<Plan>>,
    filter: Filter,
    rotation: Rotation,
    /// Who launched which kernel, by the dispatch's number.
    launches: Recent<(Origin, u32)>,
}

impl Counting {
    pub fn start(sdk: Sdk, file: &Path, version: Version, gpus: usize) -> Result<Self, Missing> {
        check_collectives(version, gpus)?;
        let catalogue = Catalogue::open(sdk, file, version)?;
        let pattern = Some(gpu_orders().kernels).filter(|pattern| !pattern.is_empty());
        let filter = Filter::new(pattern).map_err(|it| Missing::new(it, "correct --kernels"))?;
        let refused = |cure| move |failure: Failure| Missing::new(failure.to_string(), cure);
        let cure = "check that rocprofv3 can count on this machine";
        let context = sdk.context().map_err(refused(cure))?;
        match (version.major, version.minor) {
            (0, 4) => call!(sdk, "configure_callback_dispatch_profile_counting_service"(
                context.id => u64,
                on_dispatch => OnDispatch<0>, 0 => usize,
                on_values => OnValues<0>, 0 => usize
            )),
            _ => call!(sdk, "configure_callback_dispatch_counting_service"(
                context.id => u64,
                on_dispatch => OnDispatch<1>, 0 => usize,
                on_values => OnValues<1>, 0 => usize
            )),
        }
        .map_err(refused(cure))?;
        let cure = "run without the other profiler that counts";
        sdk.start(context).map_err(refused(cure))?;
        let state = Mutex::new(State {
            plans: (0..gpus).map(|_| None).collect(),
            filter,
            rotation: Rotation::default(),
            launches: Recent::default(),
        });
        Ok(Self {
            context,
            catalogue,
            state,
        })
    }

    pub fn stop(&self) {
        self.context.stop();
    }

    pub fn describe(recorder: Recorder) {
        let message = "while it counts, rocprofiler-sdk runs kernels one at a time, chosen or \
                       not, and those that wait for one another hang; take times and joules from \
                       a run without --gpu-counters";
        recorder.warn("serialised", message);
    }

    pub fn finish(&self, recorder: Recorder) {
        if let Some(message) = lock(&self.state).filter.complaint() {
            recorder.not_measured(&message);
        }
    }

    /// The set to count in this launch, if any.
    fn choose(&self, tracer: &Tracer, dispatch: &Dispatch) -> Option<u64> {
        let (recorder, index) = (tracer.recorder, tracer.services.index_of(dispatch.agent)?);
        let (gpu, state) = (&tracer.services.gpus[index], &mut *lock(&self.state));
        let plan = &mut state.plans[index];
        let plan = plan.get_or_insert_with(|| Plan::new(self.catalogue, gpu, recorder));
        let mut symbols = lock(&tracer.symbols);
        let symbol = symbols.get(dispatch.symbol)?;
        if symbol.is_transfer() || recorder.is_paused() {
            return None;
        }
        let kernel = symbol.name(recorder);
        state.filter.takes(kernel, &symbol.text).then_some(())?;
        let (device, passes) = (gpu.name(recorder), plan.sets.len());
        let pass = state
            .rotation
            .next(device, kernel, blocks(dispatch), passes);
        let launch = (calls::origin(recorder), kernel);
        state.launches.insert(dispatch.number, launch);
        plan.sets.get(pass).copied()
    }

    fn record<const LATER: usize>(
        &self,
        tracer: &Tracer,
        dispatch: &Dispatch,
        values: impl Iterator<Item = Value<LATER>>,
    ) -> Option<()> {
        let (recorder, index) = (tracer.recorder, tracer.services.index_of(dispatch.agent)?);
        let state = &mut *lock(&self.state);
        let (origin, kernel) = state.launches.get(dispatch.number)?;
        let plan = state.plans[index].as_mut()?;
        let mut sums = vec![(0.0, 0); plan.wanted.len()];
        for value in values {
            // A value states no size, but one of another length would not have this here.
            if value.dispatch != dispatch.number {
                tracer.warn_of_short_record();
                return None;
            }
            if let Some(place) = plan.place_of(self.catalogue, value.instance) {
                sums[place] = (sums[place].0 + value.value, sums[place].1 + 1);
            }
        }
        let counted = plan.wanted.iter().zip(sums).filter(|(_, sum)| sum.1 > 0);
        for (wanted, (sum, instances)) in counted {
            let subject = Subject::Counter {
                kernel,
                device: tracer.services.gpus[index].name(recorder),
                counter: wanted.label,
                unit: 0,
                blocks: blocks(dispatch),
                adds: wanted.adds,
            };
            let parts = if wanted.adds { 1 } else { instances };
            recorder.detail(origin, subject, sum / f64::from(parts));
        }
        Some(())
    }
}

/// A collective's kernels wait for one another, on GPUs that early versions do not run at once.
fn check_collectives(version: Version, gpus: usize) -> Result<(), Missing> {
    let names_one = |prefix: &str| {
        let list = std::env::var(format!("{prefix}_VISIBLE_DEVICES"));
        list.is_ok_and(|list| !list.is_empty() && !list.contains(','))
    };
    let has_several = gpus > 1 && !["ROCR", "HIP", "CUDA"].into_iter().any(names_one);
    let has_rccl = || library::loaded().iter().any(|file| file.is("librccl"));
    if version.major == 0 && version.minor < 6 && has_several && has_rccl() {
        return Err(Missing::new(
            format!(
                "counting with rocprofiler-sdk {version} would hang RCCL on two GPUs of a process"
            ),
            "name one GPU in ROCR_VISIBLE_DEVICES, or use ROCm 6.4 or later",
        ));
    }
    Ok(())
}

fn blocks(dispatch: &Dispatch) -> u64 {
    let grid = dispatch.grid().into_iter().map(u64::from);
    grid.fold(1, u64::saturating_mul)
}

fn accept<const LATER: usize>(
    counted: &Counted<LATER>,
) -> Option<(&'static Tracer, &'static Counting)> {
    let tracer = tracer::get()?;
    if counted.size < size_of::<Counted<LATER>>() as u64 {
        tracer.warn_of_short_record();
        return None;
    }
    Some((tracer, tracer.services.counting.as_ref()?))
}

unsafe extern "C" fn on_dispatch<const LATER: usize>(
    counted: Counted<LATER>,
    answer: *mut u64,
    _kept: usize,
    _data: usize,
) {
    let set = guarded(|| {
        let (tracer, counting) = accept(&counted)?;
        counting.choose(tracer, &counted.dispatch)
    });
    if let Some(set) = set.flatten() {
        // SAFETY: the SDK passes a word for the answer.
        unsafe { answer.write(set) };
    }
}

unsafe extern "C" fn on_values<const LATER: usize>(
    counted: Counted<LATER>,
    values: *const Value<LATER>,
    count: usize,
    _kept: u64,
    _data: usize,
) {
    guarded(|| {
        let (tracer, counting) = accept(&counted)?;
        // SAFETY: the SDK passes `count` values.
        let values = (0..count).map(|index| unsafe { values.add(index).read() });
        counting.record(tracer, &counted.dispatch, values)
    });
}

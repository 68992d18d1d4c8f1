//! A chip's metrics: their names, how they are scheduled, and their values. Needs no GPU.

use std::ffi::{CStr, CString, c_char};
use std::{ptr, slice};

use ergscope_adapter_common::counters::{self, Offered};
use ergscope_adapter_common::library;

use super::api::{Api, Context, Failure, requests};

type Text = *const c_char;

requests! {
    ChipName = c"cuptiDeviceGetChipName" { ordinal: usize, chip: Text }
    Availability = c"cuptiProfilerGetCounterAvailability" {
        context: Context, bytes: usize, image: *mut u8
    }
    Open = c"cuptiProfilerHostInitialize" {
        profiler: u32, chip: Text, availability: *const u8, host: usize
    }
    Close = c"cuptiProfilerHostDeinitialize" { host: usize }
    Bases = c"cuptiProfilerHostGetBaseMetrics" {
        host: usize, kind: u32, names: *const Text, count: usize
    }
    Endings = c"cuptiProfilerHostGetSubMetrics" {
        host: usize, kind: u32, name: Text, count: usize, endings: *const Text
    }
    Properties = c"cuptiProfilerHostGetMetricProperties" {
        host: usize, name: Text, description: Text, hardware: Text, unit: Text, kind: u32
    }
    Add = c"cuptiProfilerHostConfigAddMetrics" { host: usize, names: *const Text, count: usize }
    ScheduleSize = c"cuptiProfilerHostGetConfigImageSize" { host: usize, bytes: usize }
    Schedule = c"cuptiProfilerHostGetConfigImage" { host: usize, bytes: usize, image: *mut u8 }
    Passes = c"cuptiProfilerHostGetNumOfPasses" { bytes: usize, image: *mut u8, passes: usize }
    Evaluate = c"cuptiProfilerHostEvaluateToGpuValues" {
        host: usize, image: *const u8, bytes: usize, range: usize,
        names: *const Text, count: usize, values: *mut f64
    }
}

/// By `CUpti_MetricType` (counter, ratio, throughput): how a name without an ending is meant.
const USUAL_ENDINGS: [&str; 3] = [".sum", ".pct", ".avg.pct_of_peak_sustained_elapsed"];

/// The endings of values that add up over launches.
const ADDING: [&str; 4] = [".sum", ".avg", ".min", ".max"];

pub struct Chip {
    api: Api,
    name: CString,
    /// Which counters this process may use; empty for all.
    availability: Vec<u8>,
}

impl Chip {
    /// The chip of a device, as far as `context` may count on it.
    pub fn of(api: Api, ordinal: u32, context: Option<Context>) -> Result<Self, Failure> {
        api.initialize()?;
        let (ordinal, chip) = (ordinal as usize, ptr::null());
        // SAFETY: CUPTI checks the ordinal, and gives static text.
        let name = unsafe { library::text(api.call(ChipName { ordinal, chip })?.chip) };
        let mut availability = Vec::new();
        if let Some(context) = context {
            // SAFETY: the context is live, and the image is null or has that many bytes.
            let ask = |bytes, image| unsafe {
                api.call(Availability {
                    context,
                    bytes,
                    image,
                })
            };
            availability.resize(ask(0, ptr::null_mut())?.bytes, 0);
            ask(availability.len(), availability.as_mut_ptr())?;
        }
        Ok(Self {
            api,
            name: name.unwrap_or_default().to_owned(),
            availability,
        })
    }

    pub fn host(&self) -> Result<Host, Failure> {
        let request = Open {
            chip: self.name.as_ptr(),
            availability: (self.availability.first())
                .map_or(ptr::null(), |_| self.availability.as_ptr()),
            ..Open::default()
        };
        // SAFETY: the name ends in NUL, and the image is CUPTI's own.
        let host = unsafe { self.api.call(request) }?.host;
        Ok(Host(self.api, host))
    }

    /// The metrics with these names, and a warning for each that there is not.
    pub fn choose<'a>(
        &self,
        gpu: &str,
        typed: impl Iterator<Item = &'a str>,
    ) -> Result<(Vec<Metric<'a>>, Vec<String>), Failure> {
        let (mut metrics, mut warnings) = (Vec::<Metric>::new(), Vec::new());
        for typed in typed {
            // A refused metric would spoil the host for the rest.
            let host = self.host()?;
            match host.metric(typed) {
                Some(_) if metrics.iter().any(|metric| metric.typed == typed) => {}
                Some(metric) if host.add(&[metric.name.as_ptr()]).is_ok() => metrics.push(metric),
                Some(_) => warnings.push(format!(
                    "CUPTI cannot count {typed:?} on {gpu}; `ergscope list` shows the counters"
                )),
                None => {
                    let known = host.names_like(typed)?;
                    warnings.push(counters::unknown(
                        typed,
                        gpu,
                        known.iter().map(|it| &it[..]),
                    ));
                }
            }
        }
        Ok((metrics, warnings))
    }
}

pub struct Metric<'a> {
    pub typed: &'a str,
    pub unit: Option<String>,
    pub adds: bool,
    name: CString,
    description: String,
}

/// Splits `unit__quantity.sum.per_second` before `.sum`. Groups such as `LTS.Triage.` may lead.
fn split_ending(name: &str) -> (&str, &str) {
    let quantity = name.find("__").unwrap_or(0);
    name.split_at(
        name[quantity..]
            .find('.')
            .map_or(name.len(), |dot| quantity + dot),
    )
}

/// # Safety
/// There must be `count` texts at `start`.
unsafe fn texts(start: *const Text, count: usize) -> Vec<String> {
    if start.is_null() {
        return Vec::new();
    }
    // SAFETY: the caller's promise.
    let read = |&text| Some(unsafe { library::text(text) }?.to_str().ok()?.to_owned());
    // SAFETY: as above.
    let all = unsafe { slice::from_raw_parts(start, count) };
    all.iter().filter_map(read).collect()
}

/// `CUpti_Profiler_Host_Object`.
pub struct Host(Api, usize);

impl Drop for Host {
    fn drop(&mut self) {
        // SAFETY: the object is ours, and not used again.
        let _ = unsafe { self.0.call(Close { host: self.1 }) };
    }
}

impl Host {
    /// Every metric, with its usual ending.
    pub fn offered(&self) -> Result<Vec<Offered>, Failure> {
        let mut offered = Vec::new();
        for kind in 0..USUAL_ENDINGS.len() as u32 {
            let request = Bases {
                host: self.1,
                kind,
                ..Bases::default()
            };
            // SAFETY: the object is live, and keeps the names that it gives.
            let names = unsafe { self.0.call(request).map(|it| texts(it.names, it.count)) }?;
            let metrics = names.iter().filter_map(|name| self.metric(name));
            offered.extend(metrics.map(|metric| Offered {
                name: metric.name.to_string_lossy().into_owned(),
                description: metric.description,
                unit: metric.unit,
                expression: None,
            }));
        }
        offered.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(offered)
    }

    fn properties(&self, name: &CStr) -> Option<Properties> {
        let request = Properties {
            host: self.1,
            name: name.as_ptr(),
            ..Properties::default()
        };
        // SAFETY: the object is live, and the name ends in NUL.
        unsafe { self.0.call(request) }.ok()
    }

    fn metric<'a>(&self, typed: &'a str) -> Option<Metric<'a>> {
        let (base, mut ending) = split_ending(typed);
        if ending.is_empty() {
            let kind = self.properties(&CString::new(base).ok()?)?.kind;
            ending = USUAL_ENDINGS.get(kind as usize)?;
        }
        let name = CString::new([base, ending].concat()).ok()?;
        let found = self.properties(&name)?;
        // SAFETY: the object keeps these texts until its next call.
        let [description, unit] = [found.description, found.unit]
            .map(|text| unsafe { library::text(text) }.unwrap_or_default())
            .map(|text| text.to_string_lossy().into_owned());
        Some(Metric {
            typed,
            unit: Some(unit).filter(|unit| !unit.is_empty()),
            adds: found.kind == 0 && ADDING.contains(&ending),
            name,
            description,
        })
    }

    /// If only the ending of `typed` is wrong, the others; else all metrics.
    fn names_like(&self, typed: &str) -> Result<Vec<String>, Failure> {
        let (base, _) = split_ending(typed);
        let name = CString::new(base).unwrap_or_default();
        let Some(Properties { kind, .. }) = self.properties(&name) else {
            return Ok(self.offered()?.into_iter().map(|it| it.name).collect());
        };
        let request = Endings {
            host: self.1,
            kind,
            name: name.as_ptr(),
            ..Endings::default()
        };
        // SAFETY: the object is live and keeps the endings, and the name ends in NUL.
        let endings = unsafe { self.0.call(request).map(|it| texts(it.endings, it.count)) }?;
        Ok(endings.iter().map(|it| [base, it].concat()).collect())
    }

    fn add(&self, names: &[Text]) -> Result<(), Failure> {
        let request = Add {
            host: self.1,
            names: names.as_ptr(),
            count: names.len(),
        };
        // SAFETY: the object is live, and the callers' names end in NUL.
        unsafe { self.0.call(request) }.map(drop)
    }
}

/// Metrics with the schedule of the passes in which the hardware counts them.
pub struct Plan {
    pub metrics: Vec<Metric<'static>>,
    pub schedule: Vec<u8>,
    pub passes: usize,
    host: Host,
}

impl Plan {
    pub fn new(host: Host, metrics: Vec<Metric<'static>>) -> Result<Self, Failure> {
        let mut plan = Self {
            metrics,
            schedule: Vec::new(),
            passes: 0,
            host,
        };
        plan.host.add(&plan.names())?;
        let Host(api, host) = plan.host;
        // SAFETY: the object is live, and the image has that many bytes.
        plan.passes = unsafe {
            let bytes = api.call(ScheduleSize { host, bytes: 0 })?.bytes;
            plan.schedule.resize(bytes, 0);
            let image = plan.schedule.as_mut_ptr();
            api.call(Schedule { host, bytes, image })?;
            let passes = 0;
            api.call(Passes {
                bytes,
                image,
                passes,
            })?
            .passes
            .max(1)
        };
        Ok(plan)
    }

    pub fn names(&self) -> Vec<Text> {
        self.metrics.iter().map(|it| it.name.as_ptr()).collect()
    }

    /// The metrics' values in a session's `image`.
    pub fn evaluate(&self, image: &[u8]) -> Result<Vec<f64>, Failure> {
        let (names, mut values) = (self.names(), vec![f64::NAN; self.metrics.len()]);
        let request = Evaluate {
            host: self.host.1,
            image: image.as_ptr(),
            bytes: image.len(),
            range: 0,
            names: names.as_ptr(),
            count: names.len(),
            values: values.as_mut_ptr(),
        };
        // SAFETY: the object is live, and the sizes are those of the arrays.
        unsafe { self.host.0.call(request) }.map(|_| values)
    }
}

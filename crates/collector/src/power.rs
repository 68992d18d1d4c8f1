//! Carries readings from the sensors' threads to the node's file, and the CPU time with them.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::process::parent_id;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use ergscope_model::{Domain, Fact, Reading, Warning, code};
use ergscope_sensors::{CpuTime, Polling, Seen, Survey};
use ergscope_store::Packer;

use crate::control::{Company, Job};
use crate::output::Output;

/// While the file is stuck, readings past this many are let go; analysis sees the gap.
const MAX_WAITING: usize = 1 << 19;

const CPU_TIME_EVERY: Duration = Duration::from_secs(1);
/// The kernel may hold a read of `/proc` for as long as a process is in `exec`.
const CPU_TIME_PATIENCE: Duration = Duration::from_millis(500);

pub struct Power {
    /// Takes the job's further processes. Dropped to ask for the last sample.
    is_running: Option<Sender<Seen>>,
    cpu_times: Receiver<Fact>,
    polling: Option<Polling>,
    /// One queue for all sensors, so that a round of reads touches one page of it.
    waiting: Arc<Mutex<Vec<(usize, Reading)>>>,
    sensors: usize,
    packer: Packer,
    pub has_sensors: bool,
}

impl Power {
    /// Describes the sensors in the run, and returns once each has been read.
    pub fn start(job: &Job, output: &Output) -> io::Result<Self> {
        let mut survey = survey(job, output)?;
        survey.hasten(&job.hastened);
        let sensors = survey.sensors();
        let waiting = Arc::new(Mutex::new(Vec::new()));
        let count = sensors.len();
        let domains = survey.domains();
        let domains = (gpus(&domains).into_iter()).chain(domains.into_iter().map(Fact::Domain));
        let warnings = survey.warnings().into_iter().map(Fact::Warning);
        for fact in domains
            .chain(sensors.into_iter().map(Fact::Sensor))
            .chain((count > 0).then(|| Fact::PapiNames {
                names: survey.papi_names(),
            }))
            .chain(warnings)
        {
            output.fact(fact);
        }
        let queue = Arc::clone(&waiting);
        let polling = survey.start(job.sensor_period, move |sensor, reading| {
            let mut queue = queue.lock().unwrap_or_else(PoisonError::into_inner);
            if queue.len() < MAX_WAITING {
                queue.push((sensor, reading));
            }
        });
        let (is_running, cpu_times) = sample_cpu_time(job.company);
        Ok(Self {
            is_running: Some(is_running),
            cpu_times,
            polling: Some(polling),
            waiting,
            packer: Packer::new()?,
            sensors: count,
            has_sensors: count > 0,
        })
    }

    pub fn count_cpu_time_of(&self, pid: u32) {
        if let (Some(sampler), Some(seen)) = (&self.is_running, Seen::now(pid)) {
            let _ = sampler.send(seen);
        }
    }

    /// Has every sensor give a reading at or after `time_ns`, as at the end.
    pub fn ask_for(&self, time_ns: u64) {
        self.polling.iter().for_each(|it| it.ask_for(time_ns));
    }

    pub fn has_reached(&self, time_ns: u64) -> bool {
        self.polling.iter().all(|it| it.has_reached(time_ns))
    }

    pub fn write(&mut self, output: &Output) {
        self.cpu_times.try_iter().for_each(|fact| output.fact(fact));
        let mut readings = vec![Vec::new(); self.sensors];
        let mut waiting = self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        for (sensor, reading) in waiting.drain(..) {
            readings[sensor].push(reading);
        }
        drop(waiting);
        if readings.iter().any(|readings| !readings.is_empty()) {
            output.append(self.packer.readings(&readings), 0);
        }
    }

    /// Takes and writes the last readings.
    pub fn finish(&mut self, output: &Output) {
        self.is_running = None;
        if let Some(polling) = self.polling.take() {
            polling.finish();
        }
        while let Ok(fact) = self.cpu_times.recv_timeout(CPU_TIME_PATIENCE) {
            output.fact(fact);
        }
        self.write(output);
    }
}

/// The metadata that names the node's GPUs, as in `4 x AMD Instinct MI300A`.
fn gpus(domains: &[Domain]) -> Option<Fact> {
    let mut counts = BTreeMap::<_, usize>::new();
    for domain in domains.iter().filter(|it| !it.devices.is_empty()) {
        *counts.entry(&domain.description).or_default() += 1;
    }
    let kinds = Vec::from_iter(
        counts
            .iter()
            .map(|(kind, count)| format!("{count} x {kind}")),
    );
    (!kinds.is_empty()).then(|| Fact::Metadata {
        key: "ergscope.gpus".to_owned(),
        value: kinds.join("; "),
    })
}

/// The sensors that the job asks for. It is an error if it names some and none is here.
fn survey(job: &Job, output: &Output) -> io::Result<Survey> {
    let mut survey = ergscope_sensors::survey(Path::new(&job.sysfs));
    let complaints = survey.keep_only(&job.sensors);
    if let Some(complaint) = complaints.first().filter(|_| survey.sensors().is_empty()) {
        // A remote rank has nobody to tell, and starts regardless.
        if job.company != Company::Remote {
            return Err(io::Error::other(format!(
                "cannot use --sensors: {complaint}"
            )));
        }
        let message = format!("cannot use --sensors on {}: {complaint}", job.host);
        output.fact(Fact::Warning(Warning::new(code::NO_SENSOR, message)));
    }
    if let Err(trouble) = survey.use_calibration() {
        let message = format!("{trouble}; run `ergscope calibrate` again");
        output.fact(Fact::Warning(Warning::new(code::DAMAGED_INPUT, message)));
    }
    Ok(survey)
}

/// Samples now, once a second, and once more when the sender is dropped.
fn sample_cpu_time(company: Company) -> (Sender<Seen>, Receiver<Fact>) {
    let mut cpu_time = CpuTime::new(match company {
        // The program is a child of `ergscope run`, as the collector is.
        Company::Alone => parent_id(),
        _ => std::process::id(),
    });
    let (is_running, running) = mpsc::channel();
    let (sender, samples) = mpsc::channel();
    let sample =
        move |cpu_time: &mut CpuTime| cpu_time.sample().map(|fact| sender.send(fact).is_ok());
    sample(&mut cpu_time);
    // Without the thread there is one sample, and the report gives no CPU time.
    let _ = thread::Builder::new()
        .name("cpu-time".to_owned())
        .spawn(move || {
            let mut due = Instant::now() + CPU_TIME_EVERY;
            loop {
                match running.recv_timeout(due.saturating_duration_since(Instant::now())) {
                    Ok(seen) => cpu_time.adopt(seen),
                    Err(RecvTimeoutError::Timeout) => {
                        sample(&mut cpu_time);
                        due = Instant::now() + CPU_TIME_EVERY;
                    }
                    Err(RecvTimeoutError::Disconnected) => return sample(&mut cpu_time),
                }
            }
        });
    (is_running, samples)
}

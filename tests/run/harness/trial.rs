//! One run of the steady program, with one fault at one moment.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ExitStatus, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::fs::{OFlags, fcntl_setfl};
use rustix::process::{Pid, Signal, kill_process_group};

use super::mount::{Mount, SMALL};
use super::process::Process;
use crate::MODES;
use crate::support::{RUN, Scratch, text};

/// Each takes the program 10 ms.
pub const STEPS: u64 = 200;

/// A trial that takes this long hangs, however loaded the machine.
const PATIENCE: Duration = Duration::from_secs(90);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillProgram,
    KillCollector,
    KillBoth,
    /// Both, and `ergscope run`.
    KillJob,
    /// Only `ergscope run`.
    KillRun,
    StopCollector,
    FillDisk,
    /// `/dev/shm` and the temporary folder.
    FillTmpfs,
    LimitCollector,
    LimitProgram,
    /// `ulimit -n` before `ergscope run`.
    LimitAll,
}

/// From when a fault's delay counts. Starting and closing are brief, and have the most steps.
#[derive(Clone, Copy, Debug)]
enum Origin {
    CollectorStarts,
    ProgramStarts,
    ProgramFinishes,
}

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub fault: Fault,
    origin: Origin,
    delay: Duration,
    /// `None` for as long as the program works.
    stop: Option<Duration>,
    descriptors: u64,
    mode: &'static [&'static str],
    /// Visits a step, on each of two threads.
    burst: u64,
    /// Whether the pool is the smallest, which a burst of 1000 fills in under a second.
    has_small_pool: bool,
}

impl Plan {
    pub fn new(fault: Fault, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let (origin, longest_ms) = match random.u32(..8) {
            0 => (Origin::CollectorStarts, 20),
            1 => (Origin::ProgramFinishes, 10),
            _ => (Origin::ProgramStarts, STEPS * 10),
        };
        let is_stop = fault == Fault::StopCollector;
        let has_small_pool = random.u32(..4) > 0 && (is_stop || fault == Fault::KillCollector);
        Self {
            fault,
            origin,
            delay: Duration::from_micros(random.u64(..longest_ms * 1000)),
            stop: (random.bool()).then(|| Duration::from_millis(random.u64(..3000))),
            descriptors: match fault {
                Fault::LimitProgram => random.u64(..8),
                Fault::LimitCollector => random.u64(..20),
                _ => random.u64(5..30),
            },
            mode: MODES[random.usize(..2)],
            burst: [20, 200, 1000][random.usize(..3).max(2 * usize::from(has_small_pool))],
            has_small_pool,
        }
    }
}

/// What the program has noted in its ledger. The counts are by [`Progress::REGIONS`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub pid: i32,
    pub is_finished: bool,
    pub begun: [u64; 3],
    pub done: [u64; 3],
}

impl Progress {
    pub const REGIONS: [&str; 3] = ["main", "thread", "child"];
    const BYTES: usize = 64;

    pub fn ledger(scratch: &Scratch) -> File {
        fs::write(scratch.path("ledger"), [0; Self::BYTES]).unwrap();
        File::open(scratch.path("ledger")).unwrap()
    }

    fn read(ledger: &File) -> Self {
        let copy = || {
            let mut bytes = [0; Self::BYTES];
            ledger.read_exact_at(&mut bytes, 0).unwrap();
            bytes
        };
        // A copy that the program wrote into may be torn.
        let bytes = std::iter::repeat_with(copy)
            .find(|it| *it == copy())
            .unwrap();
        let word = |index: usize| u64::from_ne_bytes(bytes.as_chunks().0[index]);
        Self {
            pid: word(0) as i32,
            is_finished: word(1) != 0,
            begun: [2, 4, 6].map(word),
            done: [3, 5, 7].map(word),
        }
    }
}

/// What came of a trial.
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    /// The program had come at least this far by each time.
    pub history: Vec<(Instant, Progress)>,
    pub struck: Instant,
    /// How long the fault took to bring about, or a stop lasted.
    pub lasted: Duration,
    pub last: Progress,
}

struct Trial {
    run: Child,
    has_waited: bool,
    collector: Option<Process>,
    ledger: File,
    history: Vec<(Instant, Progress)>,
    stdout: Vec<u8>,
    /// Whether `ergscope run`, the program and its children have all closed their output.
    is_over: bool,
    deadline: Instant,
}

/// Leaves the run in `scratch`.
pub fn carry_out(plan: &Plan, program: &Path, scratch: &Scratch) -> Outcome {
    let needs_mount = matches!(plan.fault, Fault::FillDisk | Fault::FillTmpfs);
    let mount = needs_mount.then(|| Mount::new(scratch));
    let mut trial = Trial::start(plan, program, scratch, mount.as_ref());
    trial.follow_until(|trial| {
        trial.collector = Process::collector_of(trial.run.id());
        trial.collector.is_some() || trial.is_over
    });
    let needs_program = matches!(plan.fault, Fault::KillProgram | Fault::LimitProgram);
    trial.follow_until(|trial| match plan.origin {
        _ if trial.is_over => true,
        Origin::CollectorStarts if !needs_program => true,
        Origin::ProgramFinishes => trial.progress().is_finished,
        _ => trial.progress().pid != 0,
    });
    trial.follow_for(plan.delay);
    let struck = Instant::now();
    trial.strike(plan, mount.as_ref());
    let lasted = struck.elapsed();
    trial.follow_until(|it| it.is_over && it.collector.as_ref().is_none_or(Process::has_ended));
    mount.inspect(|mount| mount.copy_run(scratch));
    trial.has_waited = true;
    Outcome {
        status: trial.run.wait().unwrap(),
        stdout: text(&trial.stdout),
        stderr: fs::read_to_string(scratch.path("stderr")).unwrap(),
        last: Progress::read(&trial.ledger),
        history: std::mem::take(&mut trial.history),
        struck,
        lasted,
    }
}

impl Trial {
    fn start(plan: &Plan, program: &Path, scratch: &Scratch, mount: Option<&Mount>) -> Self {
        let ledger = Progress::ledger(scratch);
        let mut words = mount.map(Mount::entering).unwrap_or_default();
        if plan.fault == Fault::LimitAll {
            words.extend(["prlimit".into(), format!("--nofile={}", plan.descriptors)]);
        }
        let words = words.into_iter().map(OsString::from);
        let words = Vec::from_iter(words.chain([super::binary()]));
        let mut command = scratch.command(&words[0]);
        let folder = if plan.fault == Fault::FillDisk {
            SMALL
        } else {
            "."
        };
        command
            .args(&words[1..])
            .args(["run", "-o", &format!("{folder}/{RUN}")]);
        command.args(plan.mode).arg("--");
        if plan.has_small_pool {
            command.args(["prlimit", "--fsize=4000000"]);
        }
        if plan.fault == Fault::FillTmpfs {
            command.envs([("TMPDIR", "/dev/shm"), ("XDG_RUNTIME_DIR", "/dev/shm")]);
        }
        let numbers = [STEPS, plan.burst].map(|number| number.to_string());
        // A mount hides every other test's folder.
        fs::hard_link(program, scratch.path("steady")).unwrap();
        command.args(["./steady", "paces", "ledger"]).args(numbers);
        let stderr = File::create(scratch.path("stderr")).unwrap();
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(stderr);
        let run = command.process_group(0).spawn().unwrap();
        fcntl_setfl(run.stdout.as_ref().unwrap(), OFlags::NONBLOCK).unwrap();
        Self {
            run,
            has_waited: false,
            collector: None,
            ledger,
            history: vec![(Instant::now(), Progress::default())],
            stdout: Vec::new(),
            is_over: false,
            deadline: Instant::now() + PATIENCE,
        }
    }

    fn progress(&self) -> Progress {
        self.history.last().unwrap().1
    }

    fn look(&mut self) {
        let progress = Progress::read(&self.ledger);
        self.history.push((Instant::now(), progress));
        let read = (self.run.stdout.as_mut().unwrap()).read_to_end(&mut self.stdout);
        self.is_over = !read.is_err_and(|cause| cause.kind() == ErrorKind::WouldBlock);
    }

    fn follow_until(&mut self, mut is_enough: impl FnMut(&mut Self) -> bool) {
        loop {
            self.look();
            if is_enough(self) {
                return;
            }
            assert!(
                Instant::now() < self.deadline,
                "it hangs at {:?}",
                self.progress()
            );
            sleep(Duration::from_millis(3));
        }
    }

    fn follow_for(&mut self, time: Duration) {
        let until = Instant::now() + time;
        let left = || until.saturating_duration_since(Instant::now());
        self.follow_until(|_| left() < Duration::from_millis(4));
        sleep(left());
        self.look();
    }

    fn signal_collector(&self, signal: Signal) {
        self.collector.iter().for_each(|it| it.signal(signal));
    }

    /// The group's id stays that of `ergscope run` until that has been waited for.
    fn kill_job(&self) {
        self.signal_collector(Signal::KILL);
        if !self.has_waited {
            let _ = kill_process_group(Pid::from_child(&self.run), Signal::KILL);
        }
    }

    fn strike(&mut self, plan: &Plan, mount: Option<&Mount>) {
        let program = Process::child_of(self.run.id(), self.progress().pid);
        let kill_program = || program.iter().for_each(|it| it.signal(Signal::KILL));
        let limit = |process: &Process| process.limit_descriptors(plan.descriptors);
        match plan.fault {
            Fault::KillProgram => kill_program(),
            Fault::KillCollector => self.signal_collector(Signal::KILL),
            Fault::KillBoth => {
                kill_program();
                self.signal_collector(Signal::KILL);
            }
            Fault::KillJob => self.kill_job(),
            Fault::KillRun => self.run.kill().unwrap(),
            Fault::StopCollector => {
                self.signal_collector(Signal::STOP);
                match plan.stop {
                    Some(time) => self.follow_for(time),
                    None => {
                        self.follow_until(|it| it.progress().is_finished || it.progress().pid == 0)
                    }
                }
                self.signal_collector(Signal::CONT);
            }
            Fault::FillDisk | Fault::FillTmpfs => mount.unwrap().fill(),
            Fault::LimitCollector => self.collector.iter().for_each(limit),
            Fault::LimitProgram => program.iter().for_each(limit),
            Fault::LimitAll => {}
        }
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        self.kill_job();
        let _ = self.run.wait();
    }
}

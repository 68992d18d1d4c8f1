//! The run that a program's measurements go to: one of its own, or that of its launcher's job.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use ergscope_collector::clock::boot_ns;
use ergscope_collector::control::{Company, Farewell, GATHERING, Job, Welcome};
use ergscope_model::Status;
use ergscope_store::Folder;

use super::collector::Collector;
use super::folder::{self, NewRun};
use super::launcher::{Launch, digest};
use super::program::Program;
use super::remote::{self, Offer};
use super::{job, lobby, node_file, open_mpi, symbols};
use crate::settings::Settings;
use crate::terminal;

pub struct Recording {
    collector: Collector,
    pub welcome: Welcome,
    role: Role,
    started: Instant,
}

enum Role {
    /// The offer goes first, so that a folder that is taken back is empty.
    Alone(Box<Offer>, NewRun),
    Rank(Launch),
}

/// What is left to do once the program has ended and the collector has answered.
pub struct Closing {
    file: PathBuf,
    role: Role,
    /// `None` if other ranks of this node go on.
    is_whole: Option<bool>,
    /// Until when a node that starts late is waited for.
    gathered: Instant,
}

impl Recording {
    /// Returns once the collector is ready for the program.
    pub fn start(settings: &Settings, program: &Program, job: Job) -> Result<Self> {
        let describe = |file: PathBuf, company| Job {
            file: file.into(),
            company,
            ..job
        };
        let ((collector, welcome), role) = match Launch::find() {
            None => {
                let mut run = NewRun::create(settings, program)?;
                let job = describe(run.folder().node_file(&job::host()), Company::Alone);
                let joined = Collector::start(&job, None)?;
                run.hold(job.file.as_ref());
                (
                    joined,
                    Role::Alone(Offer::new(&job, run.folder()).into(), run),
                )
            }
            Some(launch) => {
                // Ranks may spell one folder in several ways.
                let real = |path: &PathBuf| fs::create_dir_all(path).and(path.canonicalize()).ok();
                let key = digest((&launch.key, settings.output.as_ref().map(real)));
                let joined = lobby::join(&key, || {
                    let folder = folder::share(settings, program, &launch)?;
                    let file = std::path::absolute(folder.open_node_file(&job::host())?)?;
                    let daemon = launch.daemon.clone();
                    Ok(Job {
                        daemon,
                        ..describe(file, Company::Ranks(launch.local_ranks))
                    })
                })?;
                (joined, Role::Rank(launch))
            }
        };
        Ok(Self {
            collector,
            welcome,
            role,
            started: Instant::now(),
        })
    }

    /// Adds what takes the program's `variables` to the ranks that it may start.
    pub fn reach_other_nodes(
        &self,
        variables: &mut Vec<(&'static str, OsString)>,
        program: &Program,
    ) {
        match &self.role {
            Role::Alone(_, run) => {
                variables.extend(remote::variables(Some(run.folder().path())));
                variables.extend(open_mpi::forwarding(variables, &program.command()));
            }
            Role::Rank(_) => variables.extend(remote::variables(None)),
        }
    }

    pub fn program_started(&mut self, pid: u32) {
        match &mut self.role {
            Role::Alone(_, run) => {
                self.collector.program_started(pid, None);
                run.keep();
            }
            Role::Rank(launch) => self.collector.program_started(pid, Some(launch.rank)),
        }
    }

    /// Tells the collector, and the user of any trouble.
    pub fn program_ended(self, status: Status) -> Closing {
        let farewell = self.collector.leave(status, boot_ns());
        let is_whole = match &farewell {
            Ok(Farewell::OthersGoOn) => None,
            farewell => Some(farewell.is_ok()),
        };
        let restored = match &self.role {
            Role::Alone(_, run) => run.restore(),
            Role::Rank(_) => Ok(()),
        };
        for trouble in [farewell.err(), restored.err()].into_iter().flatten() {
            terminal::note(&format!("{trouble:#}"));
        }
        let expects_nodes = matches!(&self.role, Role::Rank(launch) if !launch.has_one_node());
        Closing {
            file: self.welcome.file.into(),
            role: self.role,
            is_whole,
            gathered: match expects_nodes && status == Status::Code(0) {
                true => self.started + GATHERING,
                false => self.started,
            },
        }
    }
}

impl Closing {
    /// Gives the folder if this process is the one to sum the job up.
    pub fn finish(self) -> Result<Option<Folder>> {
        let Some(is_whole) = self.is_whole else {
            return Ok(None);
        };
        let settled = if is_whole {
            symbols::settle(&self.file)
        } else {
            Ok(())
        };
        let folder = match self.role {
            Role::Alone(offer, run) => {
                offer.close();
                if is_whole {
                    // It only helps to notice a lost file.
                    let _ = node_file::note_count(run.folder(), &self.file);
                }
                Some(run.folder().clone())
            }
            Role::Rank(launch) => {
                let files = || node_file::count(&self.file);
                let lacks_nodes = || launch.nodes().is_none_or(|nodes| files() < Some(nodes));
                while Instant::now() < self.gathered && lacks_nodes() {
                    std::thread::sleep(Duration::from_millis(50));
                }
                node_file::close(&self.file)?
            }
        };
        settled.map(|()| folder)
    }
}

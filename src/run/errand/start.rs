//! Starts or joins a collector for a program that has no `ergscope run`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};
use ergscope_adapter_common::rocm::variables::Backend;
use ergscope_collector::control::{Company, Job};
use ergscope_model::{Warning, code};
use ergscope_sampler::Choice;
use ergscope_store::{Folder, Manifest, Wish};
use ergscope_wire::standalone::{OWNER_VARIABLE, Owner, task};

use super::{Answer, Message, Order};
use crate::compat::Plan;
use crate::prefix::Prefix;
use crate::run::environment::Environment;
use crate::run::launcher::{Launch, digest};
use crate::run::program::Program;
use crate::run::variables::Variables;
use crate::run::{cpu, job, lobby, temporary};
use crate::settings::{Flags, Mode, Settings};
use crate::terminal;

const PRELOAD: &str = "LD_PRELOAD";
const OWNER: &str = crate::helper::ascii(OWNER_VARIABLE);

/// After a start in mid-run, this much is kept as events, which a window cuts exactly.
const LATE_TRACE_LIMIT: u64 = 32 << 20;

pub fn carry_out(message: &Message) -> Result<Answer> {
    let order = message.orders.first().context("no tool has asked")?;
    let (pid, task) = (message.errand.pid, message.errand.task);
    let launch = Launch::of(pid).filter(|_| !is_child_of_rank(pid));
    let speaks = launch.as_ref().is_none_or(|launch| launch.rank == 0);
    let plan = match plan(order, task == task::START) {
        Err(_) if !speaks => return Ok(None),
        plan => plan?,
    };
    if let Some(warning) = plan.unsupported.message().filter(|_| speaks) {
        terminal::note(&warning);
    }
    if !plan.measures || task == task::CHECK {
        return Ok(plan.measures.then(Vec::new));
    }
    let start = Start {
        pid,
        tool: order.tool.name,
        is_late: task == task::START,
        program: Program::running(pid).context("cannot read the program's entries in /proc")?,
        launch,
    };
    let variables = start.collector(plan);
    variables.map(Some).context("the program is not measured")
}

fn plan(order: &Order, is_late: bool) -> Result<Plan> {
    let mut defaults = Settings {
        sample_hz: 0,
        mode: Mode::Profile,
        ..Settings::default()
    };
    if is_late {
        (defaults.mode, defaults.trace_limit) = (Mode::Auto, LATE_TRACE_LIMIT);
    }
    let mut plan = Plan {
        settings: Flags::default().resolve_over(defaults)?,
        variables: Vec::new(),
        unsupported: Default::default(),
        measures: true,
    };
    (order.tool.plan)(&order.request, &mut plan)?;
    Ok(plan)
}

/// What a rank starts has that rank's variables.
fn is_child_of_rank(pid: u32) -> bool {
    let inherited = env::var(OWNER).unwrap_or_default();
    Owner::parse(inherited.as_bytes())
        .is_some_and(|owner| owner.pid != pid && Launch::of(owner.pid).is_some())
}

struct Start {
    pid: u32,
    tool: &'static str,
    is_late: bool,
    program: Program,
    launch: Option<Launch>,
}

impl Start {
    /// Gives the variables that lead to it.
    fn collector(&self, plan: Plan) -> Result<Vec<(String, OsString)>> {
        let mut settings = plan.settings;
        if self.is_late {
            // The others have to stand in front of libraries that are loaded by now.
            (settings.sampler, settings.amd_tracer) = (Choice::Perf, Backend::Hip);
        }
        settings.check()?;
        let (cpu, prefix) = (cpu::Plan::new(&settings)?, Prefix::unpack()?);
        let environment = self.environment(&prefix, &settings);
        let mut warnings = environment.warnings();
        let missed = self.missed_gpu().filter(|_| settings.gpu);
        let told = plan.unsupported.message().into_iter().chain(missed);
        warnings.extend(told.map(|message| Warning::new(code::NOT_MEASURED, message)));
        let mut job = job::describe(&settings, &self.program, warnings);
        job.warn_at_limit &= job.trace_limit != Some(LATE_TRACE_LIMIT);
        let cpu_orders = cpu.apply(&mut job);

        let key = (self.launch.as_ref()).map_or(job.door.clone(), |it| it.key.clone());
        let (mut collector, welcome) = lobby::join(&digest(("tool", &key)), || {
            let folder = self.folder(&settings, key)?;
            Ok(Job {
                file: std::path::absolute(folder.open_node_file(&job.host)?)?.into(),
                daemon: self.launch.as_ref().and_then(|it| it.daemon.clone()),
                company: Company::Standalone {
                    ranks: self.launch.as_ref().map(|it| it.local_ranks),
                    is_temporary: settings.output.is_none(),
                },
                ..job
            })
        })?;
        collector.program_started(self.pid, self.launch.as_ref().map(|it| it.rank));

        let owner = Owner {
            pid: self.pid,
            tool: self.tool,
            door: &welcome.address[1..],
        };
        let mut variables = environment.variables(&welcome);
        variables.extend(cpu_orders);
        variables.push((OWNER, owner.to_string().into()));
        if self.is_late {
            variables.retain(|(name, _)| *name != PRELOAD);
            variables.extend(settings.mpi.then(|| (PRELOAD, prefix.mpi_adapter().into())));
        }
        variables.retain(|(name, _)| plan.variables.iter().all(|(other, _)| other != name));
        let variables = (variables.into_iter()).map(|(name, value)| (name.to_owned(), value));
        Ok(variables.chain(plan.variables).collect())
    }

    /// The recorder keeps the program's own preloads out of this process, but they belong in it.
    fn environment(&self, prefix: &Prefix, settings: &Settings) -> Environment {
        let preloads = Variables::of(self.pid).get(PRELOAD).unwrap_or_default();
        // SAFETY: this process has one thread.
        unsafe {
            env::set_var(PRELOAD, preloads);
            let environment = Environment::new(prefix, settings);
            env::remove_var(PRELOAD);
            environment
        }
    }

    /// A GPU runtime reads its tracer's variable once, before it opens its driver.
    fn missed_gpu(&self) -> Option<String> {
        let open = fs::read_dir(format!("/proc/{}/fd", self.pid)).ok()?;
        let mut open = open.filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
        let is_driver = |file: PathBuf| file.ends_with("dev/kfd") || file.ends_with("nvidia-uvm");
        (self.is_late && open.any(is_driver)).then(|| {
            "GPU calls and kernels were not recorded: the program used its GPU before it had \
             measuring started; start that first, or use `ergscope run`"
                .to_owned()
        })
    }

    fn folder(&self, settings: &Settings, key: String) -> Result<Folder> {
        let path = match &settings.output {
            Some(path) => path.clone(),
            None => temporary::folder(&key, self.launch.as_ref())?,
        };
        let wish = Wish {
            manifest: Manifest::new(self.program.command()).with_key(key),
            is_unique: self.launch.as_ref().is_none_or(|it| it.is_unique),
            host: job::host(),
            daemon: self.launch.as_ref().and_then(|it| it.daemon.clone()),
            replace: settings.force || settings.output.is_none(),
        };
        Ok(wish.take(&path)?)
    }
}

//! Hands what a program has recorded to its tools' writers, and takes its leave at the exit.

use std::io::Read;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use ergscope_collector::control::{Channel, Company, Farewell, GATHERING, Wish, Written, desk_of};
use ergscope_model::mpi::MpiFact;
use ergscope_model::{Fact, Source};
use ergscope_store::Reader;
use ergscope_wire::standalone::{Scope, task};

use super::gathering::Gathering;
use super::mpi_user::has_mpi;
use super::{Answer, Message, Order};
use crate::compat::{Delivery, Part, TOOLS, Tool};
use crate::run::collector::Collector;
use crate::run::launcher::Launch;
use crate::run::program::Program;
use crate::run::{node_file, symbols, temporary};
use crate::terminal;

/// The collector may have a full pool of every rank to write first.
const WRITE_PATIENCE: Duration = Duration::from_secs(120);

struct Caller<'a> {
    message: &'a Message,
    written: Written,
    file: PathBuf,
    folder: PathBuf,
    /// `None` unless it is one of several ranks.
    launch: Option<Launch>,
}

pub fn carry_out(message: &Message, socket: &UnixStream) -> Result<Answer> {
    end_with_program(socket.try_clone()?);
    let caller = Caller::new(message).inspect_err(|_| {
        if message.errand.task == task::EXIT {
            temporary::remove_orphaned(&message.door);
        }
    });
    let caller = caller.context("the program's outputs are not written")?;
    let mut is_done = true;
    for order in &message.orders {
        is_done &= told(caller.deliver(order)).is_some();
    }
    if caller.code().is_some() && matches!(caller.written.company, Company::Standalone { .. }) {
        caller.leave()?;
    }
    Ok(is_done.then(Vec::new))
}

/// Signals are blocked here, since a program that handles one still wants its outputs.
fn end_with_program(mut socket: UnixStream) {
    let watch = move || {
        let _ = socket.read(&mut [0]);
        // SAFETY: it has no preconditions.
        unsafe { libc::_exit(libc::EXIT_FAILURE) };
    };
    // Without the thread, this process finishes its work all the same.
    let _ = std::thread::Builder::new().spawn(watch);
}

fn told<T>(result: Result<T>) -> Option<T> {
    let tell = |cause: anyhow::Error| terminal::note(&format!("{cause:#}"));
    result.map_err(tell).ok()
}

fn ask(door: &str, wish: Wish) -> Result<Channel> {
    let connect = || {
        let mut channel = Channel::connect(&desk_of(door), WRITE_PATIENCE)?;
        channel.send(&wish).map(|()| channel)
    };
    connect().context("the collector is gone")
}

impl<'a> Caller<'a> {
    fn new(message: &'a Message) -> Result<Self> {
        let (pid, time_ns) = (message.errand.pid, message.errand.time_ns);
        let written = ask(&message.door, Wish::Write { pid, time_ns })?.receive(WRITE_PATIENCE);
        let written: Written = (written.context("the collector died")?)
            .context("the collector is stopped or stuck")?;
        let file = PathBuf::from(&written.file);
        if let Err(cause) = &written.closed {
            terminal::note(&format!(
                "the outputs are cut short: cannot write {}: {cause}; free some space, or name \
                 another folder in ERGSCOPE_OUTPUT",
                file.display()
            ));
        }
        let is_alone = matches!(written.company, Company::Standalone { ranks: None, .. });
        Ok(Self {
            message,
            folder: file.parent().context("the run has no folder")?.to_owned(),
            file,
            launch: Launch::of(pid).filter(|_| !is_alone),
            written,
        })
    }

    fn code(&self) -> Option<i32> {
        let errand = &self.message.errand;
        (errand.task == task::EXIT).then_some(errand.status)
    }

    fn part(&self, order: &Order) -> Result<Part> {
        let (errand, window) = (&self.message.errand, order.terms.window);
        let process = (self.written.process).context("the collector does not know the program")?;
        let until_ns = window.until_ns.min(errand.time_ns);
        Ok(Part {
            rank: self.launch.as_ref().map(|launch| launch.rank),
            pid: errand.pid,
            request: order.request.clone(),
            command: Program::running(errand.pid).map_or(Vec::new(), |it| it.command()),
            place: (self.file.file_name().unwrap_or_default().into(), process),
            within_ns: window.since_ns.min(until_ns)..until_ns,
            code: self.code(),
        })
    }

    fn deliver(&self, order: &Order) -> Result<()> {
        let part = self.part(order)?;
        let is_of_all = || {
            order.terms.scope == Scope::Ranks as u32
                && (!order.tool.joins_only_mpi() || has_mpi(part.pid))
        };
        let Some(launch) = self.launch.as_ref().filter(|_| is_of_all()) else {
            return self.write(order.tool, vec![part]);
        };
        let number = self.code().is_none().then_some(order.terms.number);
        let gathering = Gathering::new(&self.folder, &launch.key, order.tool.name, number);
        let ranks = launch.ranks.or_else(|| ranks_by_mpi(&self.file));
        let arrived = gathering.join(launch.rank, &part)?;
        // A last rank that cannot know that it is, leaves the writing to `leave`.
        let is_complete = ranks.map_or(number.is_some(), |ranks| arrived >= ranks as usize);
        if is_complete && let Some(taken) = gathering.take() {
            return self.write(order.tool, taken.parts()?);
        }
        match number {
            Some(_) => gathering.wait(),
            None => Ok(()),
        }
    }

    fn write(&self, tool: &Tool, parts: Vec<Part>) -> Result<()> {
        Delivery::new(self.folder.clone(), parts).map_or(Ok(()), |it| (tool.write)(&it))
    }

    /// The last process of a node sees to its file, and the last of all to the folder.
    fn leave(&self) -> Result<()> {
        let errand = &self.message.errand;
        let (pid, time_ns, code) = (errand.pid, errand.time_ns, errand.status);
        let channel = ask(&self.message.door, Wish::Leave { pid, time_ns, code })?;
        let farewell = told(Collector::over(channel, self.file.clone()).await_farewell());
        if let Some(Farewell::OthersGoOn) = farewell {
            return Ok(());
        }
        if farewell.is_some() && !self.written.company.is_temporary() {
            told(symbols::settle(&self.file));
        }
        let of_tool = |tool: &'static Tool| {
            let key = &self.launch.as_ref()?.key;
            Some((tool, Gathering::new(&self.folder, key, tool.name, None)))
        };
        let unfinished = || TOOLS.iter().filter_map(of_tool).filter(|it| it.1.is_open());
        let since = Instant::now();
        while since.elapsed() < GATHERING && unfinished().count() > 0 && self.lacks_nodes() {
            std::thread::sleep(Duration::from_millis(50));
        }
        if node_file::close(&self.file)?.is_some() {
            // Ranks that died, or have no such tool, never come.
            for (tool, taken) in unfinished().filter_map(|(tool, it)| Some((tool, it.take()?))) {
                told(
                    taken
                        .parts()
                        .and_then(|parts| self.write_partly(tool, parts)),
                );
            }
            temporary::remove(&self.file);
        }
        Ok(())
    }

    fn write_partly(&self, tool: &Tool, parts: Vec<Part>) -> Result<()> {
        if let Some(ranks) = self.launch.as_ref().and_then(|launch| launch.ranks) {
            terminal::note(&format!(
                "the outputs hold {} of {ranks} ranks: the others died, were not measured, or \
                 do not share this working folder",
                parts.len()
            ));
        }
        self.write(tool, parts)
    }

    fn lacks_nodes(&self) -> bool {
        let nodes = self.launch.as_ref().and_then(Launch::nodes);
        nodes.is_none_or(|nodes| node_file::count(&self.file) < Some(nodes))
    }
}

/// For a launcher that does not tell.
fn ranks_by_mpi(file: &Path) -> Option<u32> {
    let mut ranks = None;
    let mut learn = |fact| {
        if let Fact::Mpi(MpiFact::Started { size, .. }) = fact {
            ranks = Some(size);
        }
    };
    Reader::open(file).ok()?.facts(&mut learn).ok()?;
    ranks
}

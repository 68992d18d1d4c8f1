//! The open channels: when each was active, and the requests that have their outputs written.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::DirBuilderExt;
use std::process;

use ergscope_adapter_freestanding::standalone::{self, Scope, Window};
use ergscope_adapter_freestanding::{Recorder, direct, look_up};
use ergscope_caliper_config::{Channel, Needs, PARENT_KEY, PROCESS_TOOL, TOOL, encode};

use crate::lock::Shared;
use crate::{children, log, request};

pub type Id = u64;

/// The channel of `CALI_SERVICES_ENABLE`.
pub const DEFAULT: Id = 0;

#[derive(Clone, Default)]
struct Open {
    /// `None` if it records nothing.
    channel: Option<Channel>,
    writes_at_exit: bool,
    is_active: bool,
    /// `None` until it is first started.
    window: Option<Window>,
    /// Whether it is stopped, and others have kept the recording going ever since.
    is_overrun: bool,
    holders: usize,
    /// The id of the process that made it.
    maker: u32,
}

impl Open {
    /// With what tells a forked child's output from its parent's.
    fn marked_channel(&self) -> Option<Channel> {
        let mut channel = self.channel.clone()?;
        let parent = (self.maker != process::id()).then(|| self.maker.to_string());
        (channel.globals).extend(parent.map(|it| (PARENT_KEY.into(), it)));
        Some(channel)
    }
}

struct Table {
    open: BTreeMap<Id, Open>,
    last_id: Id,
    has_paused: bool,
    /// What the channels that started the run needed.
    granted: Option<Needs>,
}

static TABLE: Shared<Table> = Shared::new(Table {
    open: BTreeMap::new(),
    last_id: DEFAULT,
    has_paused: false,
    granted: None,
});

fn route(channel: &Channel) -> (&'static str, Scope) {
    match channel.joins_ranks() {
        true => (TOOL, Scope::Ranks),
        false => (PROCESS_TOOL, Scope::Process),
    }
}

/// An inactive channel with one holder.
pub fn create(channel: Option<Channel>, writes_at_exit: bool) -> Id {
    TABLE.with(|table| {
        table.last_id += 1;
        let open = Open {
            channel,
            writes_at_exit,
            holders: 1,
            maker: process::id(),
            ..Open::default()
        };
        table.open.insert(table.last_id, open);
        table.last_id
    })
}

/// Gives its id if that changes it, so that it has to be started.
pub fn replace_default(channel: Option<Channel>) -> Option<Id> {
    TABLE.with(|table| {
        let open = table.open.entry(DEFAULT).or_default();
        open.writes_at_exit = channel.as_ref().is_some_and(Channel::writes_at_exit);
        let is_changed = open.channel != channel || !open.is_active;
        if open.channel != channel {
            (open.channel, open.maker) = (channel, process::id());
        }
        is_changed.then_some(DEFAULT)
    })
}

/// Adds a holder, who will [`release`] it.
pub fn hold(id: Id) {
    edit(&[id], |open| open.holders += 1);
}

pub fn release(id: Id) {
    TABLE.with(|table| {
        let holders = table.open.get(&id).map_or(0, |open| open.holders);
        if holders <= 1 {
            table.open.remove(&id);
        }
    });
    edit(&[id], |open| open.holders -= 1);
    settle_pause();
}

fn edit(ids: &[Id], mut change: impl FnMut(&mut Open)) {
    TABLE.with(|table| {
        let chosen = table.open.iter_mut().filter(|it| ids.contains(it.0));
        chosen.for_each(|(_, open)| change(open));
    });
}

pub fn is_active(id: Id) -> bool {
    TABLE.with(|table| table.open.get(&id).is_some_and(|open| open.is_active))
}

pub fn start(ids: &[Id]) {
    start_with(ids, false);
}

/// `was_launched` says that measuring has been going on for these very channels.
pub fn start_with(ids: &[Id], was_launched: bool) {
    let mut fresh = Vec::new();
    edit(ids, |open| {
        fresh.extend(open.channel.clone().filter(|_| open.window.is_none()))
    });
    let mut window = Window::ALL;
    let needs = Needs::of(&fresh);
    if !fresh.is_empty() && !was_launched {
        let was_measured = direct::is_measured();
        look_up(|| standalone::start(TOOL, encode(&fresh).as_bytes()));
        if was_measured {
            window.since_ns = standalone::now_ns();
        }
    }
    if !fresh.is_empty() && standalone::is_own(TOOL) {
        let granted = TABLE.with(|table| *table.granted.get_or_insert(needs));
        let late = |what| format!("{what} in a channel that starts after one without them");
        log::unsupported(needs.beyond(granted).map(late));
    }
    let mut is_overrun = false;
    edit(ids, |open| {
        open.is_active = true;
        is_overrun |= std::mem::take(&mut open.is_overrun);
        if open.channel.is_some() {
            open.window.get_or_insert(window).until_ns = Window::ALL.until_ns;
        }
    });
    let gap = "leaving out the time between a stop and the next start (another channel, or \
               `ergscope run`, went on measuring)";
    log::unsupported((is_overrun && direct::is_measured()).then(|| gap.into()));
    settle_pause();
}

pub fn stop(ids: &[Id]) {
    edit(ids, |open| {
        if std::mem::take(&mut open.is_active)
            && let Some(window) = &mut open.window
        {
            window.until_ns = standalone::now_ns();
            open.is_overrun = true;
        }
    });
    settle_pause();
}

/// Leaves what was recorded so far out of the next flush.
pub fn clear(id: Id) {
    edit(&[id], |open| {
        if let Some(window) = &mut open.window {
            window.since_ns = standalone::now_ns();
        }
    });
}

/// From the library's destructor, when the globals are final. A forked child gets here too.
pub extern "C" fn order_last_outputs() {
    if !direct::is_measured() {
        return;
    }
    children::writes();
    children::tell_of_lost();
    TABLE.with(|table| {
        for (tool, scope) in [(TOOL, Scope::Ranks), (PROCESS_TOOL, Scope::Process)] {
            let due = table.open.values();
            let due = due.filter(|open| open.window.is_some() && open.writes_at_exit);
            let due = due.filter_map(Open::marked_channel);
            let due = Vec::from_iter(due.filter(|it| it.has_writer() && route(it).0 == tool));
            match due.is_empty() {
                true => standalone::cancel_at_exit(tool),
                false => standalone::at_exit(tool, request::of(due).as_bytes(), scope),
            }
        }
    });
}

/// Pauses the recording while no channel is active.
fn settle_pause() {
    let Some(recorder) = Recorder::get() else {
        return;
    };
    TABLE.with(|table| {
        let is_wanted = (table.open.values()).any(|open| open.window.is_some() && open.is_active);
        // Whoever else started the run wants it whole.
        let pauses = standalone::is_own(TOOL) && !is_wanted;
        if std::mem::replace(&mut table.has_paused, pauses) != pauses {
            recorder.switch(0, !pauses);
        }
        (table.open.values_mut()).for_each(|open| open.is_overrun &= !pauses);
    });
}

fn started(ids: &[Id]) -> Vec<(Channel, Window)> {
    let mut all = Vec::new();
    edit(ids, |open| {
        all.extend(open.marked_channel().zip(open.window))
    });
    all
}

fn deliver(all: &[(Channel, Window)]) {
    let go_together = |a: &(Channel, Window), b: &(Channel, Window)| {
        a.0.joins_ranks() == b.0.joins_ranks() && a.1 == b.1
    };
    for group in all.chunk_by(go_together) {
        let channels = Vec::from_iter(group.iter().map(|it| it.0.clone()));
        if let Some((first, window)) = group.first() {
            let (tool, scope) = route(first);
            let request = request::of(channels);
            children::writes();
            look_up(|| standalone::deliver(tool, request.as_bytes(), scope, *window));
        }
    }
}

/// Has the outputs written. One that joins ranks waits for all of them.
pub fn flush(ids: &[Id]) {
    let mut all = started(ids);
    all.retain(|it| it.0.has_writer());
    deliver(&all);
}

/// The channel's output as text, which only the first rank gets if it joins them.
pub fn report(id: Id, query: Option<&str>) -> Vec<u8> {
    let name = format!(".ergscope-scratch-{:016x}", RandomState::new().hash_one(id));
    let mut all = started(&[id]);
    // Another node's rank may write it, and only the working folder is likely to be shared.
    let folder = match all.iter().any(|it| it.0.joins_ranks() && query.is_none()) {
        true => std::path::absolute(&name).unwrap_or_else(|_| name.into()),
        false => std::env::temp_dir().join(name),
    };
    // If this fails so does the writer, which says why.
    let _ = DirBuilder::new().mode(0o700).create(&folder);
    for (channel, _) in &mut all {
        *channel = channel.redirected(&folder.join("report").to_string_lossy(), query);
    }
    deliver(&all);
    // The writer may add a rank or an ending to the name.
    let files = fs::read_dir(&folder).into_iter().flatten().flatten();
    let text = Vec::from_iter(files.flat_map(|file| fs::read(file.path())).flatten());
    let _ = fs::remove_dir_all(&folder);
    text
}

//! The table through which adapters for outside APIs record.

use ergscope_wire::adapter::{Activity, Api, EntryPoint, NameKind, Origin, Shape, Text, VERSION};
use ergscope_wire::detail::DETAIL_WORDS;
use ergscope_wire::record::{MAX_TEXT_BYTES, Op, UNDEFINED_NAME, activity_words, shape_words};

use crate::api::{append_pair, ergscope_enter, ergscope_exit};
use crate::thread::with_lane;
use crate::{functions, markers, moves, session, sys};

static API: Api = Api {
    define,
    define_code,
    enter: ergscope_enter,
    exit: ergscope_exit,
    push: markers::push,
    pop: markers::pop,
    mark: markers::mark,
    start_range: markers::start_range,
    stop_range: markers::stop_range,
    switch: markers::switch,
    keep: markers::keep,
    path: moves::path,
    ticks: moves::ticks,
    move_to: moves::move_to,
    origin,
    enter_timed: crate::mpi::enter_timed,
    mpi: crate::mpi::record,
    activity,
    kernel,
    detail,
    arguments,
    code,
    metadata,
    warn,
    dropped,
    observe: crate::observer::observe,
    report: crate::observer::report,
    series: crate::observer::series,
    is_paused,
    before_delivery: crate::standalone::before_delivery,
};

const _: EntryPoint = ergscope_adapter_api;

#[unsafe(no_mangle)]
extern "C" fn ergscope_adapter_api(version: u32) -> Option<&'static Api> {
    (version == VERSION && session::current().is_some()).then_some(&API)
}

extern "C" fn define(kind: NameKind, text: Text<'_>) -> u32 {
    session::current().map_or(UNDEFINED_NAME, |session| session.define(kind, text.bytes()))
}

extern "C" fn define_code(kind: NameKind, address: usize, prefix: Text<'_>) -> u32 {
    let define = |session| functions::define_code(session, kind, address, prefix.bytes());
    session::current().map_or(UNDEFINED_NAME, define)
}

extern "C" fn origin() -> Origin {
    with_lane(|lane, _| Origin {
        path: lane.path(),
        tid: lane.tid.get(),
        time_ns: sys::boot_ns(),
    })
    .unwrap_or_default()
}

extern "C" fn activity(activity: &Activity) {
    with_lane(|lane, _| lane.append(Op::Activity, 0, activity_words(activity).into_iter()));
}

extern "C" fn kernel(activity: &Activity, shape: &Shape) {
    let words = activity_words(activity).into_iter();
    with_lane(|lane, _| lane.append(Op::Kernel, 0, words.chain(shape_words(shape))));
}

extern "C" fn detail(words: &[u64; DETAIL_WORDS]) {
    with_lane(|lane, _| lane.append(Op::Detail, 0, words.iter().copied()));
}

extern "C" fn arguments(text: Text<'_>) {
    append_pair(Op::Arguments, text.bytes(), &[]);
}

extern "C" fn code(id: u64, file: Text<'_>) {
    let file = file.bytes();
    for (index, part) in file.chunks(MAX_TEXT_BYTES).enumerate() {
        let head = [id, file.len() as u64, (index * MAX_TEXT_BYTES) as u64];
        let words = part.chunks(8).map(|bytes| {
            let backward = bytes.iter().rev();
            backward.fold(0, |word, &byte| word << 8 | u64::from(byte))
        });
        with_lane(|lane, _| {
            lane.append(Op::Code, part.len() as u32, head.into_iter().chain(words))
        });
    }
}

extern "C" fn metadata(key: Text<'_>, value: Text<'_>) {
    append_pair(Op::Metadata, key.bytes(), value.bytes());
}

extern "C" fn warn(code: Text<'_>, message: Text<'_>) {
    append_pair(Op::Warning, code.bytes(), message.bytes());
}

extern "C" fn dropped(records: u64) {
    if let Some(session) = session::current() {
        session.count_dropped(records);
    }
}

extern "C" fn is_paused() -> bool {
    session::current().is_none_or(|session| session.process.pause.get())
}

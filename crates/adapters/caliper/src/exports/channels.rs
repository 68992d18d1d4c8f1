//! The settings and channels of `cali.h`.

use std::ffi::c_int;

use ergscope_caliper_config::{Values, service_channel};

use super::Sink;
use crate::channels::{self, DEFAULT, Id};
use crate::value::Text;
use crate::{log, settings};

const LEAVE_INACTIVE: c_int = 1;
const ALLOW_READ_ENV: c_int = 2;
const CLEAR_BUFFERS: c_int = 1;

#[unsafe(no_mangle)]
extern "C" fn cali_config_preset(key: Text<'_>, value: Text<'_>) {
    settings::preset(&key.string(), &value.string());
}

#[unsafe(no_mangle)]
extern "C" fn cali_config_set(key: Text<'_>, value: Text<'_>) {
    settings::set(&key.string(), &value.string());
}

#[unsafe(no_mangle)]
extern "C" fn cali_config_allow_read_env(allowed: c_int) {
    settings::read_environment(allowed != 0);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cali_create_configset(pairs: *const [Text<'_>; 2]) -> Box<Values> {
    // SAFETY: the list ends in a pair with a null.
    let all = (0..).map_while(|at| (!pairs.is_null()).then(|| unsafe { *pairs.add(at) }));
    let all = all.take_while(|pair| pair.iter().all(|text| !text.pointer().is_null()));
    Box::new(Values::from_iter(all.map(|[key, value]| {
        (key.string().into(), value.string().into())
    })))
}

#[unsafe(no_mangle)]
extern "C" fn cali_configset_set(set: &mut Values, key: Text<'_>, value: Text<'_>) {
    set.insert(key.string().into(), value.string().into());
}

#[unsafe(no_mangle)]
extern "C" fn cali_delete_configset(_: Option<Box<Values>>) {}

#[unsafe(no_mangle)]
extern "C" fn cali_create_channel(_: Text<'_>, flags: c_int, set: Option<&Values>) -> Id {
    let mut variables = match flags & ALLOW_READ_ENV {
        0 => Values::new(),
        _ => settings::environment(),
    };
    variables.extend(set.cloned().unwrap_or_default());
    let mut unsupported = Vec::new();
    let channel = service_channel(variables, &mut unsupported);
    let writes_at_exit = channel.as_ref().is_some_and(|it| it.writes_at_exit());
    let id = channels::create(channel, writes_at_exit);
    if flags & LEAVE_INACTIVE == 0 {
        settings::start(&[id]);
    }
    log::unsupported(unsupported);
    id
}

#[unsafe(no_mangle)]
extern "C" fn cali_delete_channel(id: Id) {
    channels::release(id);
}

#[unsafe(no_mangle)]
extern "C" fn cali_activate_channel(id: Id) {
    settings::start(&[id]);
}

#[unsafe(no_mangle)]
extern "C" fn cali_deactivate_channel(id: Id) {
    channels::stop(&[id]);
}

#[unsafe(no_mangle)]
extern "C" fn cali_channel_is_active(id: Id) -> c_int {
    channels::is_active(id).into()
}

fn clear_if_asked(id: Id, options: c_int) {
    if options & CLEAR_BUFFERS != 0 {
        channels::clear(id);
    }
}

#[unsafe(no_mangle)]
extern "C" fn cali_channel_flush(id: Id, options: c_int) {
    settings::initialize();
    channels::flush(&[id]);
    clear_if_asked(id, options);
}

#[unsafe(no_mangle)]
extern "C" fn cali_flush(options: c_int) {
    cali_channel_flush(DEFAULT, options);
}

/// A null `query` stands for the channel's own output.
#[unsafe(no_mangle)]
extern "C" fn ergscope_cali_report(id: Id, query: Text<'_>, options: c_int, sink: Sink) {
    let query = (!query.pointer().is_null()).then(|| query.string());
    sink.send(channels::report(id, query.as_deref()));
    clear_if_asked(id, options);
}

#[unsafe(no_mangle)]
extern "C" fn ergscope_cali_unsupported(what: Text<'_>) {
    log::unsupported([what.string().into()]);
}

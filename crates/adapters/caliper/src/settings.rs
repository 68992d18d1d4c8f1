//! The channels that variables ask for: those of `CALI_CONFIG`, and the default one.
//!
//! The variables are read when the library is loaded, so that the whole program is measured, and
//! again at its first call, since it may have set some itself.

use std::ffi::{c_char, c_int};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use ergscope_adapter_freestanding::{direct, look_up, standalone};
use ergscope_caliper_config::{
    Channel, Layers, Parser, SERVICES, TOOL, Values, encode, misspelt_variables, service_channel,
    unknown_word,
};

use crate::channels::{self, Id};
use crate::lock::{self, Shared};
use crate::{adiak, children, context, log};

/// The release whose interface this is.
pub const VERSION: &std::ffi::CStr = c"2.14.0";

struct Settings {
    layers: Layers,
    reads_environment: bool,
    /// What `CALI_CONFIG` asked for when it was last read, and the channels for that.
    from_config: (Vec<Channel>, Vec<Id>),
    /// Those that could not be started at the load, which the user has been told.
    refused: Vec<Channel>,
}

static SETTINGS: Shared<Settings> = Shared::new(Settings {
    layers: Layers {
        preset: Values::new(),
        environment: Values::new(),
        set: Values::new(),
    },
    reads_environment: true,
    from_config: (Vec::new(), Vec::new()),
    refused: Vec::new(),
});

static IS_INITIALIZED: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn(c_int, *const *const c_char) = on_load;

/// It runs after the program's destructors, and before the recorder's.
#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = channels::order_last_outputs;

#[derive(Default)]
struct Asked {
    configs: Vec<Channel>,
    services: Option<Channel>,
    error: Option<String>,
    unsupported: Vec<String>,
}

extern "C" fn on_load(_: c_int, argv: *const *const c_char) {
    extern "C" fn on_start() {
        describe_run();
        context::replay();
        adiak::replay();
    }
    children::watch();
    lock::hold_across_fork();
    standalone::on_start(on_start);
    look_up(|| {
        let asked = read();
        let all = asked.configs.iter().chain(&asked.services);
        let all = Vec::from_iter(all.filter(|it| it.has_writer()).cloned());
        // SAFETY: this is a constructor, and glibc passes those the program's arguments.
        if all.is_empty() || unsafe { standalone::launch(TOOL, encode(&all).as_bytes(), argv) } {
            apply(asked, &[], !all.is_empty());
        } else {
            SETTINGS.with(|settings| settings.refused = all);
        }
    });
    describe_run();
    adiak::look_for_it();
}

fn describe_run() {
    direct::metadata(b"cali.caliper.version", VERSION.to_bytes());
}

pub fn is_initialized() -> bool {
    IS_INITIALIZED.load(Relaxed)
}

pub fn initialize() {
    if !is_initialized() {
        start(&[]);
    }
}

/// Starts these channels together with the variables', since the first decide what a run records.
pub fn start(ids: &[Id]) {
    match IS_INITIALIZED.swap(true, Relaxed) {
        true => channels::start(ids),
        false => {
            look_up(|| apply(read(), ids, false));
            // It may have come with a library that was loaded later.
            adiak::look_for_it();
        }
    }
}

/// Caliper ignores a change after its first call. Ascent makes one each time that it is opened.
fn change(edit: impl FnOnce(&mut Settings)) {
    SETTINGS.with(edit);
    if is_initialized() {
        look_up(|| apply(read(), &[], false));
    }
}

pub fn preset(key: &str, value: &str) {
    change(|it| it.layers.preset.extend([(key.into(), value.into())]));
}

pub fn set(key: &str, value: &str) {
    change(|it| it.layers.set.extend([(key.into(), value.into())]));
}

pub fn read_environment(allowed: bool) {
    change(|it| it.reads_environment = allowed);
}

pub fn environment() -> Values {
    let ours = std::env::vars_os().filter(|it| it.0.as_encoded_bytes().starts_with(b"CALI_"));
    let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    ours.map(|(name, value)| (text(name), text(value)))
        .collect()
}

fn read() -> Asked {
    let (mut asked, environment) = (Asked::default(), environment());
    let config = environment.get("CALI_CONFIG").map_or("", String::as_str);
    match Parser::default().parse(config) {
        Err(error) => asked.error = Some(error),
        Ok(parsed) => match parsed.unknown.keys().next() {
            Some(word) => asked.error = Some(unknown_word(word)),
            None if parsed.channels.is_empty() && parsed.unsupported.is_empty() => {
                let idle = format!("CALI_CONFIG={config} (add a config, such as runtime-report)");
                (asked.unsupported).extend((!config.trim().is_empty()).then_some(idle));
            }
            None => (asked.configs, asked.unsupported) = (parsed.channels, parsed.unsupported),
        },
    }
    let (mut layers, is_read) = SETTINGS.with(|it| (it.layers.clone(), it.reads_environment));
    layers.environment = if is_read { environment } else { Values::new() };
    let variables = layers.resolve(&mut asked.unsupported);
    log::send_to(variables.get("CALI_LOG_LOGFILE").cloned());
    if variables.contains_key(SERVICES) || !asked.configs.is_empty() {
        asked.services = service_channel(variables, &mut asked.unsupported);
    } else {
        asked.unsupported.extend(misspelt_variables(&variables));
    }
    asked
}

fn apply(mut asked: Asked, others: &[Id], was_launched: bool) {
    let (mut fresh, mut stale) = (Vec::new(), Vec::new());
    SETTINGS.with(|settings| {
        asked.configs.retain(|it| !settings.refused.contains(it));
        asked.services.take_if(|it| settings.refused.contains(it));
        if settings.from_config.0 != asked.configs {
            let open = |channel: &Channel| channels::create(Some(channel.clone()), true);
            fresh = asked.configs.iter().map(open).collect();
            stale = std::mem::replace(&mut settings.from_config, (asked.configs, fresh.clone())).1;
        }
    });
    fresh.extend(channels::replace_default(asked.services));
    fresh.extend(others);
    channels::start_with(&fresh, was_launched);
    stale.into_iter().for_each(channels::release);
    if let Some(error) = asked.error {
        log::error("CALI_CONFIG", &error);
    }
    log::unsupported(asked.unsupported);
}

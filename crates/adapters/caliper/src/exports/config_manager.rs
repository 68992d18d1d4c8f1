//! `cali::ConfigManager`, under its Itanium names.

use std::ffi::c_int;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::libstdcxx::{SharedPointer, StdString, StdStrings};
use super::{Sink, for_subclasses};
use crate::channels::{self, Id};
use crate::manager::Manager;
use crate::value::Text;

type Object = SharedPointer<Mutex<Manager>>;
type New<'a> = &'a mut MaybeUninit<Object>;
type Old<'a> = &'a mut ManuallyDrop<Object>;

fn lock(this: &Object) -> MutexGuard<'_, Manager> {
    this.get().lock().unwrap_or_else(PoisonError::into_inner)
}

#[unsafe(export_name = "_ZN4cali13ConfigManagerC1Ev")]
extern "C" fn new(this: New<'_>) {
    this.write(Object::new(Mutex::default()));
}

#[unsafe(export_name = "_ZN4cali13ConfigManagerC1EPKc")]
extern "C" fn with(this: New<'_>, config: Text<'_>) {
    this.write(Object::new(Manager::with(&config.string()).into()));
}

#[unsafe(export_name = "_ZN4cali13ConfigManagerD1Ev")]
extern "C" fn destroy(this: Old<'_>) {
    // SAFETY: C++ destroys an object once, and does not use it afterwards.
    unsafe { ManuallyDrop::drop(this) };
}

#[unsafe(no_mangle)]
extern "C" fn ergscope_cali_copy_manager(this: New<'_>, other: &Object) {
    this.write(other.clone());
}

for_subclasses! {
    "_ZN4cali13ConfigManagerC2Ev" => new(this: New<'_>);
    "_ZN4cali13ConfigManagerC2EPKc" => with(this: New<'_>, config: Text<'_>);
    "_ZN4cali13ConfigManagerD2Ev" => destroy(this: Old<'_>);
}

macro_rules! methods {
    ($($symbol:literal |$manager:ident $(, $text:ident)*| $(-> $result:ty)? $body:block)*) => {$(
        const _: () = {
            #[unsafe(export_name = $symbol)]
            extern "C" fn method(this: &Object $(, $text: Text<'_>)*) $(-> $result)? {
                let $manager = &mut *lock(this);
                $(let $text = &*$text.string();)*
                $body
            }
        };
    )*};
}

methods! {
    "_ZN4cali13ConfigManager3addEPKc" |it, config| -> bool { it.add(config) }
    "_ZN4cali13ConfigManager5startEv" |it| { it.start() }
    "_ZN4cali13ConfigManager4stopEv" |it| { it.stop() }
    "_ZN4cali13ConfigManager5flushEv" |it| { it.flush() }
    "_ZNK4cali13ConfigManager5errorEv" |it| -> bool { it.has_error() }
    "_ZNK4cali13ConfigManager9error_msgB5cxx11Ev" |it| -> StdString { it.error().into() }
    "_ZN4cali13ConfigManager4loadEPKc" |it, path| { it.attempt(|it| it.load(path)); }
    "_ZN4cali13ConfigManager15add_config_specEPKc" |it, json| {
        it.attempt(|it| it.add_config_spec(json));
    }
    "_ZN4cali13ConfigManager15add_option_specEPKc" |it, json| {
        it.attempt(|it| it.add_option_spec(json));
    }
    "_ZN4cali13ConfigManager21set_default_parameterEPKcS2_" |it, key, value| {
        it.parser.set_default(None, key, value)
    }
    "_ZN4cali13ConfigManager32set_default_parameter_for_configEPKcS2_S2_" |it, name, key, value| {
        it.parser.set_default(Some(name), key, value)
    }
    "_ZNK4cali13ConfigManager22available_config_specsB5cxx11Ev" |it| -> StdStrings {
        it.parser.configs().into()
    }
    "_ZNK4cali13ConfigManager24get_description_for_specB5cxx11EPKc" |it, name| -> StdString {
        it.parser.description(name).unwrap_or_default().into()
    }
    "_ZNK4cali13ConfigManager26get_documentation_for_specB5cxx11EPKc" |it, name| -> StdString {
        it.parser.documentation(name).into()
    }
}

#[unsafe(export_name = "_ZNK4cali13ConfigManager5checkB5cxx11EPKcb")]
extern "C" fn check(this: &Object, config: Text<'_>, allows_unknown: bool) -> StdString {
    lock(this).check(&config.string(), allows_unknown).into()
}

#[unsafe(export_name = "_ZN4cali13ConfigManager19check_config_stringB5cxx11EPKcb")]
extern "C" fn check_anew(config: Text<'_>, allows_unknown: bool) -> StdString {
    let error = Manager::default().check(&config.string(), allows_unknown);
    error.into()
}

#[unsafe(export_name = "_ZN4cali13ConfigManager17available_configsB5cxx11Ev")]
extern "C" fn available_configs() -> StdStrings {
    Manager::default().parser.configs().into()
}

#[unsafe(export_name = "_ZN4cali13ConfigManager21get_config_docstringsB5cxx11Ev")]
extern "C" fn docstrings() -> StdStrings {
    let parser = &Manager::default().parser;
    Vec::from_iter(parser.configs().iter().map(|it| parser.documentation(it))).into()
}

/// `ConfigManager::Question` of our header, which suits any C++ library.
mod question {
    pub const ERROR: i32 = 0;
    pub const CHECK: i32 = 1;
    pub const CHECK_LENIENTLY: i32 = 2;
    pub const CONFIGS: i32 = 3;
    pub const DESCRIPTION: i32 = 4;
    pub const DOCUMENTATION: i32 = 5;
    pub const ADD_LENIENTLY: i32 = 6;
    pub const CHANNELS: i32 = 7;
    pub const PARSE: i32 = 8;
}

#[unsafe(no_mangle)]
extern "C" fn ergscope_cali_ask(this: &Object, question: c_int, text: Text<'_>, sink: Sink) {
    let (manager, text) = (&mut *lock(this), &*text.string());
    let pairs = |all: Vec<(String, Id)>| {
        Vec::from_iter(all.into_iter().flat_map(|it| [it.0, it.1.to_string()]))
    };
    let answers = match question {
        question::ERROR => vec![manager.error()],
        question::CHECK => vec![manager.check(text, false)],
        question::CHECK_LENIENTLY => vec![manager.check(text, true)],
        question::CONFIGS => manager.parser.configs(),
        question::DESCRIPTION => vec![manager.parser.description(text).unwrap_or_default()],
        question::DOCUMENTATION => vec![manager.parser.documentation(text)],
        question::ADD_LENIENTLY => {
            let unknown = manager.add_leniently(text).into_iter();
            unknown.flat_map(|(key, value)| [key, value]).collect()
        }
        // Whoever takes the channels starts them without the manager.
        question::CHANNELS => {
            manager.channels.iter().for_each(|it| channels::hold(it.1));
            manager.warn();
            pairs(manager.channels.clone())
        }
        question::PARSE => {
            let (channels, unknown) = manager.parse(text);
            manager.ignore(&unknown);
            manager.warn();
            pairs(channels)
        }
        _ => Vec::new(),
    };
    answers.iter().for_each(|answer| sink.send(answer));
}

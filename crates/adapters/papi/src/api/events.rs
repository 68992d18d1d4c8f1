//! The calls that name, describe and list events.

use std::ffi::{c_char, c_int};

use super::library::{callers_version, require_initialised};
use super::{array, put};
use crate::components::Component;
use crate::event::{self, Source};
use crate::presets;
use crate::status::{Code, Outcome, answer, field, require, status, text};

/// `PAPI_MAX_STR_LEN`.
const NAME_BYTES: usize = 128;

/// `PAPI_event_info_t`, as far as every release has it.
#[repr(C)]
pub struct Info {
    code: c_int,
    pub symbol: [u8; 1024],
    pub summary: [u8; 64],
    pub description: [u8; 1024],
    component: c_int,
    unit: [u8; 64],
    location: c_int,
    data_type: c_int,
    value_type: c_int,
    time_scope: c_int,
    update: [c_int; 2],
    /// How many native events a preset stands for, which is 0 if it cannot be counted.
    pub count: c_int,
    event_type: c_int,
    derived: [u8; 64],
    postfix: [u8; 256],
    codes: [c_int; 12],
    names: [[u8; 256]; 12],
    note: [u8; 1024],
}

const _: () = assert!(size_of::<Info>() == 6680);

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_event_name_to_code(
    name: *const c_char,
    code: Option<&mut c_int>,
) -> c_int {
    status(|| {
        // SAFETY: it is null or text.
        let name = unsafe { text(name) }?;
        require_initialised()?;
        // A preset has its code even where it cannot be counted.
        match presets::named(&name) {
            Some(preset) => put(code, preset.code),
            None => put(code, event::find(&name)?.code),
        }
    })
}

pub fn name_of(code: c_int) -> Outcome<&'static str> {
    match presets::with_code(code) {
        Some(preset) => Ok(preset.name),
        None => Ok(&event::with_code(code)?.name),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAPI_event_code_to_name(code: c_int, name: *mut u8) -> c_int {
    status(|| {
        let found = name_of(code)?;
        let bytes = NAME_BYTES.min(found.len() + 1);
        // SAFETY: the caller has room for `PAPI_MAX_STR_LEN` bytes.
        unsafe { array(name, bytes) }?.copy_from_slice(&field::<NAME_BYTES>(found)[..bytes]);
        Ok(())
    })
}

/// Programs ask in order to do without, so no warning is given.
fn query<T>(find: impl FnOnce() -> Outcome<T>) -> c_int {
    status(|| find().map(drop).map_err(|failure| failure.code.into()))
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_query_event(code: c_int) -> c_int {
    query(|| event::with_code(code))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_query_named_event(name: *const c_char) -> c_int {
    // SAFETY: it is null or text.
    query(|| event::find(&unsafe { text(name) }?))
}

fn component_of(code: c_int) -> Outcome<Component> {
    match presets::is_code(code) {
        true => Ok(Component::CPU),
        false => Ok(event::with_code(code)?.component),
    }
}

#[unsafe(no_mangle)]
extern "C" fn PAPI_get_event_component(code: c_int) -> c_int {
    answer(|| Ok(component_of(code)?.index()))
}

pub fn describe(code: c_int) -> Outcome<Info> {
    const DOUBLE: c_int = 2;
    const ABSOLUTE: c_int = 1;
    const AT_A_POINT: c_int = 3;
    let (name, event) = (name_of(code)?, event::with_code(code).ok());
    let preset = presets::with_code(code).map(|preset| preset.description);
    let description = preset
        .or(event.map(|it| &*it.description))
        .unwrap_or_default();
    let is_level = c_int::from(event.is_some_and(|it| !it.accumulates()));
    let mut info = Info {
        code,
        symbol: field(name),
        summary: field(description),
        description: field(description),
        component: component_of(code)?.index(),
        unit: field(event.map_or("", |it| it.unit)),
        location: 0,
        data_type: c_int::from(event.is_some_and(|it| it.is_double())) * DOUBLE,
        value_type: is_level * ABSOLUTE,
        time_scope: is_level * AT_A_POINT,
        update: [0; 2],
        count: 0,
        event_type: 0,
        derived: field(preset.map_or("", |_| "NOT_DERIVED")),
        postfix: field(""),
        codes: [0; 12],
        names: [field(""); 12],
        note: field(""),
    };
    if let Some(Source::Cpu(cpu)) = preset.and(event).map(|event| &event.source) {
        let native = event::find(&cpu.name)?;
        (info.count, info.codes[0], info.names[0]) = (1, native.code, field(&native.name));
    }
    Ok(info)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAPI_get_event_info(code: c_int, info: *mut Info) -> c_int {
    status(|| {
        require(!info.is_null(), Code::Invalid)?;
        // SAFETY: the caller has its release's structure, in which since 7.2 a number of
        // qualifiers follows.
        unsafe {
            info.write(describe(code)?);
            if callers_version() >= [7, 2] {
                info.add(1).cast::<c_int>().write(0);
            }
        }
        Ok(())
    })
}

/// The event after `code`, or the first of its kind.
fn next(code: c_int, modifier: c_int, component: Component) -> Outcome<c_int> {
    const NEXT: c_int = 0;
    const FIRST: c_int = 1;
    // Release 7.2 put new modifiers among the old.
    let (all, available): (&[_], &[_]) = match callers_version() >= [7, 2] {
        true => (&[NEXT, 16], &[3, 17]),
        false => (&[NEXT], &[2]),
    };
    let codes: Vec<_> = match presets::is_code(code) {
        true if component != Component::CPU => Vec::new(),
        true => presets::all().map(|preset| preset.code).collect(),
        false => {
            let events = component.events().map_err(|_| Code::NoComponent)?;
            events.iter().map(|event| event.code).collect()
        }
    };
    let mut later = codes.iter().skip_while(|&&other| other != code).skip(1);
    let found = match modifier {
        FIRST => codes.first(),
        _ if all.contains(&modifier) => later.next(),
        _ if available.contains(&modifier) => later.find(|&&it| event::with_code(it).is_ok()),
        // Names are listed with their qualifiers.
        _ => None,
    };
    Ok(*found.ok_or(Code::NoEvent)?)
}

#[unsafe(no_mangle)]
extern "C" fn PAPI_enum_cmp_event(
    code: Option<&mut c_int>,
    modifier: c_int,
    index: c_int,
) -> c_int {
    status(|| {
        let component = Component::at(index).ok_or(Code::NoComponent)?;
        let code = code.ok_or(Code::Invalid)?;
        next(*code, modifier, component).map(|next| *code = next)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_enum_event(code: Option<&mut c_int>, modifier: c_int) -> c_int {
    const FIRST: c_int = 1;
    let known = code.as_deref().filter(|_| modifier != FIRST);
    let component = known.and_then(|&code| component_of(code).ok());
    PAPI_enum_cmp_event(code, modifier, component.unwrap_or(Component::CPU).index())
}

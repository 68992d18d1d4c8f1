//! The classes as C and Fortran have them: the caller owns a capsule that points to the object.

use std::ffi::{CString, c_char, c_int, c_long, c_void};
use std::mem::MaybeUninit;
use std::ptr;

use super::Sink;
use crate::annotation::Annotation;
use crate::attribute::REGION;
use crate::manager::Manager;
use crate::profile::Profile;
use crate::regions;
use crate::value::Text;

/// A region that ends when this is dropped.
pub struct Scope(Vec<u8>);

impl Scope {
    pub fn begin(name: &[u8]) -> Self {
        regions::begin_counted(name);
        Self(name.to_vec())
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        regions::end_counted(&REGION, &self.0);
    }
}

/// What a capsule can hold.
pub trait Content {
    /// Tells `cali_SHROUD_memory_destructor` the type.
    const TAG: c_int;
}

macro_rules! contents {
    ($($type:ty = $tag:literal),*) => {
        $(impl Content for $type {
            const TAG: c_int = $tag;
        })*

        #[unsafe(no_mangle)]
        unsafe extern "C" fn cali_SHROUD_memory_destructor(capsule: *mut Capsule<c_void>) {
            // SAFETY: the caller passes a capsule, whose tag gives its true type.
            unsafe {
                match (*capsule).tag {
                    $($tag => (*capsule.cast::<Capsule<$type>>()).clear(),)*
                    _ => {}
                }
            }
        }
    };
}

contents!(
    Scope = 1,
    Annotation = 2,
    Manager = 3,
    CString = 4,
    Profile = 5
);

#[repr(C)]
pub struct Capsule<T> {
    pub object: Option<Box<T>>,
    tag: c_int,
}

impl<T: Content> Capsule<T> {
    pub fn new(object: T) -> Self {
        Self {
            object: Some(Box::new(object)),
            tag: T::TAG,
        }
    }

    pub fn clear(&mut self) {
        self.object = None;
    }

    pub fn address(&self) -> *const T {
        self.object.as_deref().map_or(ptr::null(), ptr::from_ref)
    }

    /// Points to another capsule's object, as a copy of that capsule would.
    ///
    /// # Safety
    ///
    /// `address` is null or from [`Self::address`], and only one of the capsules is cleared.
    pub unsafe fn share(&mut self, address: *mut T) {
        // SAFETY: an optional box is a pointer. What it held before may be another's too.
        unsafe { (&raw mut self.object).cast::<*mut T>().write(address) };
    }
}

type New<'a, T> = &'a mut MaybeUninit<Capsule<T>>;

/// Exports methods of one type. On an empty capsule they give the default.
macro_rules! methods {
    ($type:ty: $(
        $symbol:ident |$it:ident $(, $argument:ident: $kind:ty)*| $(-> $result:ty)? $body:block
    )*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $symbol(this: &mut Capsule<$type> $(, $argument: $kind)*) $(-> $result)? {
            this.object.as_deref_mut().map(|$it| $body).unwrap_or_default()
        }
    )*};
}

macro_rules! lifetimes {
    ($(
        $type:ty: $new:ident($($argument:ident: $kind:ty),*) = $object:expr $(, $delete:ident)?;
    )*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $new<'a>(
            $($argument: $kind,)* this: New<'a, $type>
        ) -> &'a mut Capsule<$type> {
            this.write(Capsule::new($object))
        }

        $(#[unsafe(no_mangle)]
        extern "C" fn $delete(this: &mut Capsule<$type>) {
            this.clear();
        })?
    )*};
}

lifetimes! {
    Scope: cali_ScopeAnnotation_begin(name: Text<'_>) = Scope::begin(name.bytes()),
        cali_ScopeAnnotation_end;
    Annotation: cali_Annotation_new(name: Text<'_>) = Annotation::new(name.bytes(), 0),
        cali_Annotation_delete;
    Annotation: cali_Annotation_new_with_properties(name: Text<'_>, flags: c_int) =
        Annotation::new(name.bytes(), flags);
    Manager: cali_ConfigManager_new() = Manager::default(), cali_ConfigManager_delete;
    Profile: cali_BufferedRegionProfile_new() = Profile::new(), cali_BufferedRegionProfile_delete;
}

methods! { Annotation:
    cali_Annotation_begin_int |it, value: c_int| { it.begin(value) }
    cali_Annotation_begin_string |it, value: Text<'_>| { it.begin(value) }
    cali_Annotation_set_int |it, value: c_int| { it.set(value) }
    cali_Annotation_set_string |it, value: Text<'_>| { it.set(value) }
    cali_Annotation_end |it| { it.end() }
}

methods! { Manager:
    cali_ConfigManager_add |it, config: Text<'_>| { it.add(&config.string()); }
    cali_ConfigManager_error |it| -> bool { it.has_error() }
    cali_ConfigManager_start |it| { it.start() }
    cali_ConfigManager_stop |it| { it.stop() }
    cali_ConfigManager_flush |it| { it.flush() }
    cali_ConfigManager_set_default_parameter |it, key: Text<'_>, value: Text<'_>| {
        it.parser.set_default(None, &key.string(), &value.string())
    }
    cali_ConfigManager_set_default_parameter_for_config
        |it, config: Text<'_>, key: Text<'_>, value: Text<'_>| {
        it.parser.set_default(Some(&config.string()), &key.string(), &value.string())
    }
    cali_ConfigManager_add_config_spec |it, json: Text<'_>| {
        it.attempt(|it| it.add_config_spec(&json.string()));
    }
    cali_ConfigManager_add_option_spec |it, json: Text<'_>| {
        it.attempt(|it| it.add_option_spec(&json.string()));
    }
}

methods! { Profile:
    cali_BufferedRegionProfile_start |it| { it.start() }
    cali_BufferedRegionProfile_stop |it| { it.stop() }
    cali_BufferedRegionProfile_clear |it| { it.clear() }
    cali_BufferedRegionProfile_fetch_exclusive_region_times |it| { it.fetch(b"", false) }
    cali_BufferedRegionProfile_fetch_inclusive_region_times |it| { it.fetch(b"", true) }
    cali_BufferedRegionProfile_total_profiling_time |it| -> f64 { it.times.in_all }
    cali_BufferedRegionProfile_total_region_time |it| -> f64 { it.times.in_regions }
    cali_BufferedRegionProfile_region_time |it, name: Text<'_>| -> f64 { it.seconds(name.bytes()) }
    ergscope_cali_fetch_times |it, attribute: Text<'_>, is_inclusive: bool, names: Sink| {
        it.fetch(attribute.bytes(), is_inclusive);
        it.times.by_name.keys().for_each(|name| names.send(name))
    }
}

/// `cali_SHROUD_array`, which here only ever holds a text.
#[repr(C)]
struct Array {
    owner: Capsule<CString>,
    text: *const c_char,
    kind: c_int,
    len: usize,
    elements: usize,
    rank: c_int,
    shape: [c_long; 7],
}

#[unsafe(no_mangle)]
extern "C" fn cali_ConfigManager_error_msg_bufferify(
    this: &mut Capsule<Manager>,
    result: &mut MaybeUninit<Array>,
) {
    const CHARACTERS: c_int = 29;
    let message = this.object.as_deref_mut().map(Manager::error);
    let message = CString::new(message.unwrap_or_default()).unwrap_or_default();
    result.write(Array {
        text: message.as_ptr(),
        len: message.count_bytes(),
        owner: Capsule::new(message),
        kind: CHARACTERS,
        elements: 1,
        rank: 0,
        shape: [0; 7],
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cali_ShroudCopyStringAndFree(array: &mut Array, to: *mut u8, room: usize) {
    if let Some(text) = array.owner.object.take() {
        // SAFETY: the caller has that much room.
        unsafe { to.copy_from(text.as_ptr().cast(), room.min(array.len)) };
    }
}

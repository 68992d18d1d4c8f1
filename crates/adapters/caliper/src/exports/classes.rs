//! C++'s annotation classes, under their Itanium names. Each object is one pointer or empty.

use std::ffi::{c_int, c_void};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::sync::Arc;

use ergscope_adapter_freestanding::Recorder;

use super::for_subclasses;
use crate::annotation::{Annotation, Loop};
use crate::attribute::Attribute;
use crate::value::{Text, Variant};
use crate::{context, regions, settings};

type Empty = *mut c_void;
type New<'a, T> = &'a mut MaybeUninit<Arc<T>>;
type Old<'a, T> = &'a mut ManuallyDrop<Arc<T>>;
type This<'a> = &'a Arc<Annotation>;
type Iteration = Option<&'static Attribute>;

fn destroy<T>(this: Old<'_, T>) {
    // SAFETY: C++ destroys an object once, and does not use it afterwards.
    unsafe { ManuallyDrop::drop(this) };
}

#[unsafe(export_name = "_ZN4cali8FunctionC1EPKc")]
extern "C" fn function_new(_: Empty, name: Text<'_>) {
    regions::begin_scope(name);
}

#[unsafe(export_name = "_ZN4cali8FunctionD1Ev")]
extern "C" fn function_drop() {
    regions::end_scope();
}

#[unsafe(export_name = "_ZN4cali15ScopeAnnotationC1EPKc")]
extern "C" fn scope_new(_: Empty, name: Text<'_>) {
    regions::begin_scope(name);
}

#[unsafe(export_name = "_ZN4cali15ScopeAnnotationD1Ev")]
extern "C" fn scope_drop() {
    regions::end_scope();
}

#[unsafe(export_name = "_ZN4cali4LoopC1EPKc")]
extern "C" fn loop_new(this: New<'_, Loop>, name: Text<'_>) {
    this.write(Arc::new(Loop::begin(name.bytes())));
}

#[unsafe(export_name = "_ZN4cali4LoopC1ERKS0_")]
extern "C" fn loop_copy(this: New<'_, Loop>, other: &Arc<Loop>) {
    this.write(other.clone());
}

#[unsafe(export_name = "_ZN4cali4LoopD1Ev")]
extern "C" fn loop_drop(this: Old<'_, Loop>) {
    destroy(this);
}

#[unsafe(export_name = "_ZN4cali4Loop3endEv")]
extern "C" fn loop_end(this: &Arc<Loop>) {
    this.end();
}

/// The result has a destructor, so the caller passes the place for it.
#[cfg_attr(
    target_arch = "x86_64",
    unsafe(export_name = "_ZNK4cali4Loop9iterationEi")
)]
extern "C" fn iteration_new<'a>(
    result: &'a mut MaybeUninit<Iteration>,
    this: &Arc<Loop>,
    number: c_int,
) -> &'a mut Iteration {
    if let Some(attribute) = this.iteration {
        regions::begin_iteration(attribute, number);
    }
    result.write(this.iteration)
}

/// Arm passes that place in a register of its own.
#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
#[unsafe(export_name = "_ZNK4cali4Loop9iterationEi")]
extern "C" fn iteration_on_arm() {
    std::arch::naked_asm!("mov x2, x1", "mov x1, x0", "mov x0, x8", "b {}", sym iteration_new)
}

#[unsafe(export_name = "_ZN4cali4Loop9IterationD1Ev")]
extern "C" fn iteration_drop(this: &Iteration) {
    if let Some(attribute) = this {
        regions::end_iteration(attribute);
    }
}

#[unsafe(export_name = "_ZN4cali10AnnotationC1EPKci")]
extern "C" fn annotation_new(this: New<'_, Annotation>, name: Text<'_>, properties: c_int) {
    this.write(Arc::new(Annotation::new(name.bytes(), properties)));
}

/// No output shows an attribute's own metadata.
#[unsafe(export_name = "_ZN4cali10AnnotationC1EPKcRKSt3mapIS2_NS_7VariantESt4lessIS2_ESaISt4pairIKS2_S4_EEEi")]
extern "C" fn annotation_with_metadata(
    this: New<'_, Annotation>,
    name: Text<'_>,
    _: *const c_void,
    properties: c_int,
) {
    annotation_new(this, name, properties);
}

#[unsafe(export_name = "_ZN4cali10AnnotationC1ERKS0_")]
extern "C" fn annotation_copy(this: New<'_, Annotation>, other: This<'_>) {
    this.write(other.clone());
}

/// Both may be the same object.
#[unsafe(export_name = "_ZN4cali10AnnotationaSERKS0_")]
unsafe extern "C" fn annotation_assign(
    this: *mut Arc<Annotation>,
    other: *const Arc<Annotation>,
) -> *mut Arc<Annotation> {
    // SAFETY: both are live objects, and the copy is made before the old value is dropped.
    unsafe { *this = (*other).clone() };
    this
}

#[unsafe(export_name = "_ZN4cali10AnnotationD1Ev")]
extern "C" fn annotation_drop(this: Old<'_, Annotation>) {
    destroy(this);
}

#[unsafe(export_name = "_ZN4cali10Annotation3endEv")]
extern "C" fn annotation_end(this: This<'_>) {
    this.end();
}

macro_rules! annotation_methods {
    ($($symbol:literal: $method:ident($($argument:ident: $type:ty)?) = $value:expr;)*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!("_ZN4cali10Annotation", $symbol))]
            extern "C" fn method<'a>(this: This<'a> $(, $argument: $type)?) -> This<'a> {
                this.$method($value);
                this
            }
        };
    )*};
}

annotation_methods! {
    "5beginEv": begin() = true;
    "5beginEi": begin(it: c_int) = it;
    "5beginEd": begin(it: f64) = it;
    "5beginEPKc": begin(it: Text<'_>) = it;
    "5beginERKNS_7VariantE": begin(it: &Variant) = *it;
    "3setEi": set(it: c_int) = it;
    "3setEd": set(it: f64) = it;
    "3setEPKc": set(it: Text<'_>) = it;
    "3setERKNS_7VariantE": set(it: &Variant) = *it;
}

#[unsafe(export_name = "_ZN4cali10Annotation3setE14cali_attr_typePvm")]
unsafe extern "C" fn set_bytes(this: This<'_>, kind: u32, data: Empty, size: usize) -> This<'_> {
    // SAFETY: the caller gives that many bytes.
    this.set(unsafe { Variant::read(kind, data, size) });
    this
}

#[unsafe(export_name = "_ZN4cali10Annotation5GuardC1ERS0_")]
extern "C" fn guard_new(this: New<'_, Annotation>, annotation: This<'_>) {
    this.write(annotation.clone());
}

#[unsafe(export_name = "_ZN4cali10Annotation5GuardD1Ev")]
extern "C" fn guard_drop(this: Old<'_, Annotation>) {
    this.end();
    destroy(this);
}

/// Plain data, so it travels in two registers. Caliper's own has a time in the second.
#[repr(C)]
struct AsyncEvent {
    range: u64,
    unused: u64,
}

#[unsafe(export_name = "_ZN4cali15TimedAsyncEvent5beginEPKc")]
extern "C" fn async_begin(message: Text<'_>) -> AsyncEvent {
    settings::initialize();
    let start = |recorder: Recorder| recorder.start(Some(context::new_range()), message.bytes());
    AsyncEvent {
        range: context::recorder().map_or(0, start),
        unused: 0,
    }
}

#[unsafe(export_name = "_ZN4cali15TimedAsyncEvent3endEv")]
extern "C" fn async_end(this: &AsyncEvent) {
    if let Some(recorder) = context::recorder().filter(|_| this.range != 0) {
        recorder.stop(this.range);
    }
}

for_subclasses! {
    "_ZN4cali8FunctionC2EPKc" => function_new(this: Empty, name: Text<'_>);
    "_ZN4cali8FunctionD2Ev" => function_drop();
    "_ZN4cali15ScopeAnnotationC2EPKc" => scope_new(this: Empty, name: Text<'_>);
    "_ZN4cali15ScopeAnnotationD2Ev" => scope_drop();
    "_ZN4cali4LoopC2EPKc" => loop_new(this: New<'_, Loop>, name: Text<'_>);
    "_ZN4cali4LoopC2ERKS0_" => loop_copy(this: New<'_, Loop>, other: &Arc<Loop>);
    "_ZN4cali4LoopD2Ev" => loop_drop(this: Old<'_, Loop>);
    "_ZN4cali4Loop9IterationD2Ev" => iteration_drop(this: &Iteration);
    "_ZN4cali10AnnotationC2EPKci" =>
        annotation_new(this: New<'_, Annotation>, name: Text<'_>, flags: c_int);
    "_ZN4cali10AnnotationC2ERKS0_" => annotation_copy(this: New<'_, Annotation>, other: This<'_>);
    "_ZN4cali10AnnotationD2Ev" => annotation_drop(this: Old<'_, Annotation>);
    "_ZN4cali10Annotation5GuardC2ERS0_" => guard_new(this: New<'_, Annotation>, other: This<'_>);
    "_ZN4cali10Annotation5GuardD2Ev" => guard_drop(this: Old<'_, Annotation>);
}

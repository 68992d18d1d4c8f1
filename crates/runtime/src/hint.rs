//! Tells the compiler which paths to put aside, so that the usual one takes no jump.

#[cold]
#[inline(always)]
pub fn cold() {}

#[inline(always)]
pub fn rarely(condition: bool) -> bool {
    if condition {
        cold();
    }
    condition
}

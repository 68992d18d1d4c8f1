#![crate_type = "cdylib"]
#![no_std]

mod physics {
    #[inline(always)]
    fn inner(x: &mut f64) {
        *x *= *x; // inner
    }

    #[inline(never)]
    pub fn solve(x: &mut f64) {
        inner(x); // solve calls inner
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn entry(x: &mut f64) {
    physics::solve(x);
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}

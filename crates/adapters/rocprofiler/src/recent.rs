//! What is known of the latest dispatches, for values that arrive at no certain time.

/// Four times what an HSA queue of HIP's holds.
const SLOTS: u64 = 1 << 16;

/// Values by a number that counts up. Each stays until one [`SLOTS`] later takes its place.
pub struct Recent<T>(Vec<Option<(u64, T)>>);

impl<T: Copy> Default for Recent<T> {
    fn default() -> Self {
        Self(vec![None; SLOTS as usize])
    }
}

impl<T: Copy> Recent<T> {
    pub fn insert(&mut self, number: u64, value: T) {
        self.0[(number % SLOTS) as usize] = Some((number, value));
    }

    #[inline]
    pub fn get(&self, number: u64) -> Option<T> {
        let (held, value) = self.0[(number % SLOTS) as usize]?;
        (held == number).then_some(value)
    }
}

//! A hash table from words to values, in which a key can occur several times.

use core::mem::MaybeUninit;
use core::ptr::NonNull;

use crate::memory;

/// Stirs `more` into a hash.
#[inline(always)]
pub fn mix(hash: u64, more: u64) -> u64 {
    let stirred =
        (hash.rotate_left(23) ^ more ^ 0x2545_f491_4f6c_dd1d).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (stirred ^ stirred >> 31).wrapping_mul(0x94d0_49bb_1331_11eb)
}

pub fn hash_of(text: &[u8]) -> u64 {
    text.iter().fold(0, |hash, &byte| mix(hash, byte.into()))
}

/// Zeros are an empty one.
#[derive(Clone, Copy)]
struct Slot<V: Copy> {
    key: u64,
    is_used: bool,
    value: MaybeUninit<V>,
}

/// Probes linearly, and is at most half full.
pub struct Table<V: Copy> {
    slots: NonNull<Slot<V>>,
    /// 0, or a power of two.
    capacity: usize,
    len: usize,
}

impl<V: Copy> Table<V> {
    pub const fn new() -> Self {
        Self {
            slots: NonNull::dangling(),
            capacity: 0,
            len: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    fn slots(&self) -> &[Slot<V>] {
        // SAFETY: the table owns this many slots, which start as zeros.
        unsafe { core::slice::from_raw_parts(self.slots.as_ptr(), self.capacity) }
    }

    fn slot_mut(&mut self, place: usize) -> Option<&mut Slot<V>> {
        // SAFETY: as in `slots`.
        (place < self.capacity).then(|| unsafe { self.slots.add(place).as_mut() })
    }

    #[inline(always)]
    fn home(&self, key: u64) -> usize {
        (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize & self.capacity.wrapping_sub(1)
    }

    /// The used slots from `start` on, up to the first empty one.
    #[inline(always)]
    fn run(&self, start: usize) -> impl Iterator<Item = (usize, &Slot<V>)> {
        let mask = self.capacity.wrapping_sub(1);
        (start..).map_while(move |place| {
            let slot = self.slots().get(place & mask)?;
            slot.is_used.then_some((place & mask, slot))
        })
    }

    /// Each value of `key`, with its place, which holds until the table changes.
    #[inline(always)]
    pub fn all(&self, key: u64) -> impl Iterator<Item = (usize, &V)> {
        let found = self.run(self.home(key)).filter(move |it| it.1.key == key);
        // SAFETY: a used slot has a value.
        found.map(|(place, slot)| (place, unsafe { slot.value.assume_init_ref() }))
    }

    #[inline(always)]
    pub fn get(&self, key: u64) -> Option<V> {
        self.all(key).next().map(|(_, &value)| value)
    }

    pub fn at(&mut self, place: usize) -> Option<&mut V> {
        let slot = self.slot_mut(place).filter(|slot| slot.is_used)?;
        // SAFETY: a used slot has a value.
        Some(unsafe { slot.value.assume_init_mut() })
    }

    /// `None` if memory is short.
    #[inline]
    pub fn insert(&mut self, key: u64, value: V) -> Option<()> {
        if self.len * 2 >= self.capacity {
            self.grow()?;
        }
        let home = self.home(key);
        let place = (home + self.run(home).count()) & (self.capacity - 1);
        *self.slot_mut(place)? = Slot {
            key,
            is_used: true,
            value: MaybeUninit::new(value),
        };
        self.len += 1;
        Some(())
    }

    #[cold]
    fn grow(&mut self) -> Option<()> {
        let capacity = (self.capacity * 2).max(32);
        let mut larger = Self {
            slots: memory::zeroed(capacity)?,
            capacity,
            len: 0,
        };
        for slot in self.slots().iter().filter(|slot| slot.is_used) {
            // SAFETY: a used slot has a value.
            larger.insert(slot.key, unsafe { slot.value.assume_init() })?;
        }
        *self = larger;
        Some(())
    }

    /// Closes the gap, so that no marks of removal pile up.
    #[inline]
    pub fn remove_at(&mut self, mut gap: usize) -> Option<V> {
        let value = *self.at(gap)?;
        let mask = self.capacity - 1;
        loop {
            let may_move = |&(place, slot): &(usize, &Slot<V>)| {
                place.wrapping_sub(self.home(slot.key)) & mask >= place.wrapping_sub(gap) & mask
            };
            let Some((place, &slot)) = self.run(gap + 1).find(may_move) else {
                break;
            };
            *self.slot_mut(gap)? = slot;
            gap = place;
        }
        self.slot_mut(gap)?.is_used = false;
        self.len -= 1;
        Some(value)
    }

    pub fn remove(&mut self, key: u64) -> Option<V> {
        let (place, _) = self.all(key).next()?;
        self.remove_at(place)
    }
}

impl<V: Copy> Drop for Table<V> {
    fn drop(&mut self) {
        if self.capacity > 0 {
            // SAFETY: the slots came from `zeroed`, and this is their owner's end.
            unsafe { memory::release(self.slots) };
        }
    }
}

#[cfg(test)]
mod tests {
    extern crate std;
    use std::vec::Vec;

    use super::*;

    #[test]
    fn it_agrees_with_a_list_through_random_changes() {
        let (mut table, mut list) = (Table::new(), Vec::new());
        for step in 0..20_000 {
            let random = mix(1, step) >> 20;
            let key = random % 150;
            if random / 150 % 100 < 60 - step / 1000 {
                table.insert(key, step).unwrap();
                list.push((key, step));
            } else if let Some(value) = table.remove(key) {
                list.retain(|&entry| entry != (key, value));
            }
            let mut found: Vec<_> = table.all(key).map(|(_, &value)| (key, value)).collect();
            found.sort_unstable();
            assert!(found.iter().eq(list.iter().filter(|entry| entry.0 == key)));
            assert_eq!(table.len, list.len());
        }
    }
}

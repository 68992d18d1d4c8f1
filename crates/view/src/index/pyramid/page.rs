//! The bytes of the page that a level is filling.

use ergscope_store::varint::Put;

/// A piece has up to nine numbers of ten bytes. A power of two spares each byte its check.
const ROOM: usize = 128;

#[derive(Default)]
pub struct Page {
    bytes: Vec<u8>,
    used: usize,
}

/// Writes one piece. Its place stays in a register, which a `Vec`'s length cannot.
pub struct Pen<'a> {
    room: &'a mut [u8; ROOM],
    used: usize,
    used_of_page: &'a mut usize,
}

impl Pen<'_> {
    /// Makes what was written a part of the page.
    #[inline(always)]
    pub fn lift(self) {
        *self.used_of_page += self.used;
    }
}

impl Put for Pen<'_> {
    #[inline(always)]
    fn put(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.room[self.used % ROOM] = value as u8 | 0x80;
            self.used += 1;
            value >>= 7;
        }
        self.room[self.used % ROOM] = value as u8;
        self.used += 1;
    }
}

impl Page {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.used]
    }

    pub fn clear(&mut self) {
        self.used = 0;
    }

    #[inline(always)]
    pub fn pen(&mut self) -> Pen<'_> {
        if self.bytes.len() < self.used + ROOM {
            self.grow();
        }
        Pen {
            room: (self.bytes[self.used..].first_chunk_mut()).expect("it has grown"),
            used: 0,
            used_of_page: &mut self.used,
        }
    }

    #[cold]
    fn grow(&mut self) {
        self.bytes.resize(self.used + ROOM, 0);
    }
}

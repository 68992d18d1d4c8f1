//! Writes protocol buffers field by field, into one buffer that is used again.

const VARINT: u32 = 0;
const FIXED_64: u32 = 1;
const DELIMITED: u32 = 2;

#[derive(Default)]
pub struct Message(pub Vec<u8>);

impl Message {
    #[inline]
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    #[inline]
    fn key(&mut self, field: u32, wire_type: u32) {
        self.varint((field << 3 | wire_type).into());
    }

    #[inline]
    pub fn number(&mut self, field: u32, value: u64) -> &mut Self {
        self.key(field, VARINT);
        self.varint(value);
        self
    }

    pub fn fixed(&mut self, field: u32, value: u64) -> &mut Self {
        self.key(field, FIXED_64);
        self.0.extend(value.to_le_bytes());
        self
    }

    pub fn text(&mut self, field: u32, text: &str) -> &mut Self {
        self.key(field, DELIMITED);
        self.varint(text.len() as u64);
        self.0.extend(text.as_bytes());
        self
    }

    #[inline]
    pub fn message(&mut self, field: u32, fill: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        self.key(field, DELIMITED);
        // Nearly every length takes one byte.
        let at = self.0.len();
        self.0.push(0);
        fill(self);
        match self.0.len() - at - 1 {
            length @ ..0x80 => self.0[at] = length as u8,
            length => {
                let mut longer = Self::default();
                longer.varint(length as u64);
                self.0.splice(at..=at, longer.0);
            }
        }
        self
    }
}

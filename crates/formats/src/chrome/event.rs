//! The fields of one trace event.

use ergscope_model::Shape;

use crate::error::quoted;
use crate::json::{Cursor, Stop, Value};
use crate::spans::MAX_NS;

#[derive(Default)]
pub(super) struct Event<'a> {
    pub phase: Value<'a>,
    pub category: Value<'a>,
    pub name: Value<'a>,
    pub pid: Value<'a>,
    pub tid: Value<'a>,
    pub time: Value<'a>,
    pub length: Value<'a>,
    pub id: Value<'a>,
    pub arguments: Value<'a>,
    pub gpu: GpuArguments<'a>,
}

/// Those of a kernel, a copy or a runtime's call.
#[derive(Default)]
pub(super) struct GpuArguments<'a> {
    pub device: Value<'a>,
    pub stream: Value<'a>,
    correlation: Value<'a>,
    bytes: Value<'a>,
    grid: Value<'a>,
    block: Value<'a>,
    registers: Value<'a>,
    shared_bytes: Value<'a>,
}

impl<'a> Event<'a> {
    #[inline]
    pub(super) fn parse(&mut self, cursor: &mut Cursor<'a>) -> Result<(), Stop> {
        cursor.members(|cursor, key| {
            let field = match key {
                b"name" => {
                    // Kineto long wrote the quotes in Python's names bare.
                    self.name = cursor.value_before(b"pid")?;
                    return Ok(());
                }
                b"ph" => &mut self.phase,
                b"cat" => &mut self.category,
                b"pid" => &mut self.pid,
                b"tid" => &mut self.tid,
                b"ts" => &mut self.time,
                b"dur" => &mut self.length,
                b"id" | b"id2" => &mut self.id,
                b"args" => {
                    self.arguments = cursor.value_with(|key, value| self.gpu.take(key, value))?;
                    return Ok(());
                }
                _ => return cursor.value().map(drop),
            };
            *field = cursor.value()?;
            Ok(())
        })
    }

    #[inline]
    pub(super) fn time_ns(&self) -> Result<i64, String> {
        self.ns(self.time, "ts")
    }

    /// `None` for an event that had not ended when the trace was written.
    #[inline]
    pub(super) fn length_ns(&self) -> Result<Option<i64>, String> {
        if self.length.is_absent() {
            return Ok(None);
        }
        Ok(Some(self.ns(self.length, "dur")?).filter(|&ns| ns >= 0))
    }

    /// Our own export gives them as the only argument, where they are not 1.
    #[inline]
    pub(super) fn visits(&self) -> Option<u64> {
        let only = self.arguments.bare().strip_prefix(b"{\"visits\":")?;
        str::from_utf8(only.strip_suffix(b"}")?).ok()?.parse().ok()
    }

    #[inline]
    fn ns(&self, value: Value<'_>, key: &str) -> Result<i64, String> {
        let ns = value.thousandths();
        ns.filter(|ns| ns.unsigned_abs() < MAX_NS as u64)
            .ok_or_else(|| self.no_time(value, key))
    }

    #[cold]
    fn no_time(&self, value: Value<'_>, key: &str) -> String {
        let has = match value.is_absent() {
            true => "no value".to_owned(),
            false => quoted(&value.text()),
        };
        format!(
            "the event {} has {has} as its {key}, which must be microseconds and under 146 \
             years; mend the event, or take it out",
            quoted(&self.name.text())
        )
    }
}

impl<'a> GpuArguments<'a> {
    #[inline(always)]
    fn take(&mut self, key: &[u8], value: Value<'a>) {
        match key {
            b"correlation" => self.correlation = value,
            b"device" => self.device = value,
            b"stream" => self.stream = value,
            // With ROCm 6.2 only the call has the size.
            b"bytes" | b"size" => self.bytes = value,
            b"grid" => self.grid = value,
            b"block" => self.block = value,
            b"registers per thread" => self.registers = value,
            b"shared memory" => self.shared_bytes = value,
            _ => {}
        }
    }

    /// 0 if there is none.
    pub(super) fn correlation(&self) -> u64 {
        self.correlation.count().unwrap_or(0)
    }

    /// 0 if unknown.
    pub(super) fn bytes(&self) -> u64 {
        self.bytes.count().unwrap_or(0)
    }

    pub(super) fn shape(&self) -> Shape {
        Shape {
            grid: dimensions(self.grid),
            block: dimensions(self.block),
            registers: self.registers.count(),
            shared_bytes: self.shared_bytes.count(),
            scratch_bytes: None,
        }
    }
}

fn dimensions(list: Value<'_>) -> Option<[u32; 3]> {
    let (mut sizes, mut count) = ([None; 3], 0);
    list.elements(|size| {
        sizes[count.min(2)] = size.count().filter(|&size| size > 0 && count < 3);
        count += 1;
    });
    Some([sizes[0]?, sizes[1]?, sizes[2]?])
}

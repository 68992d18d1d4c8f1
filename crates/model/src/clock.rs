//! Converts between the ticks that stamp events and `CLOCK_BOOTTIME`.

use serde::{Deserialize, Serialize};

/// One moment on three clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    /// The events' clock.
    pub ticks: u64,
    /// `CLOCK_BOOTTIME`, which sensors and GPUs use.
    pub boot_ns: u64,
    /// `CLOCK_REALTIME`.
    pub wall_ns: u64,
}

/// Straight lines between anchors, carried on past the first and the last.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    anchors: Vec<Anchor>,
}

/// A [`Clock`] between two anchors, which converts there without a search. The default is nowhere.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pace {
    start_ticks: u64,
    start_ns: u64,
    length_ticks: u64,
    /// In fixed point, since the way through floating point takes longer than decoding an event.
    ns_per_tick: u64,
}

impl Pace {
    const FRACTION_BITS: u32 = 52;
    const ONE: u64 = 1 << Self::FRACTION_BITS;

    /// As [`Clock::boot_ns`], if `ticks` lies in its stretch.
    #[inline]
    pub fn boot_ns(&self, ticks: u64) -> Option<u64> {
        let passed = ticks.wrapping_sub(self.start_ticks);
        let scaled = u128::from(passed) * u128::from(self.ns_per_tick) + u128::from(Self::ONE / 2);
        let passed_ns = scaled >> Self::FRACTION_BITS;
        (passed < self.length_ticks).then(|| self.start_ns.saturating_add(passed_ns as u64))
    }
}

impl Clock {
    /// Adds an anchor, unless it is not later than the last on both clocks.
    pub fn push(&mut self, anchor: Anchor) {
        if self
            .anchors
            .last()
            .is_none_or(|last| last.ticks < anchor.ticks && last.boot_ns < anchor.boot_ns)
        {
            self.anchors.push(anchor);
        }
    }

    /// The anchors, in order. It takes two to convert.
    pub fn anchors(&self) -> &[Anchor] {
        &self.anchors
    }

    /// The anchors around `value`, as (the origin in and out, the rate).
    fn line(
        &self,
        value: u64,
        from: fn(&Anchor) -> u64,
        to: fn(&Anchor) -> u64,
    ) -> (u64, u64, f64) {
        if self.anchors.len() < 2 {
            return (0, 0, 1.0);
        }
        let after = self.anchors.partition_point(|anchor| from(anchor) <= value);
        let after = after.clamp(1, self.anchors.len() - 1);
        let (a, b) = (&self.anchors[after - 1], &self.anchors[after]);
        (
            from(a),
            to(a),
            (to(b) - to(a)) as f64 / (from(b) - from(a)) as f64,
        )
    }

    fn convert(&self, value: u64, from: fn(&Anchor) -> u64, to: fn(&Anchor) -> u64) -> u64 {
        let (origin_in, origin_out, rate) = self.line(value, from, to);
        let offset = (i128::from(value) - i128::from(origin_in)) as f64 * rate;
        origin_out.saturating_add_signed(offset.round() as i64)
    }

    /// The boot time of `ticks`.
    pub fn boot_ns(&self, ticks: u64) -> u64 {
        self.convert(ticks, |anchor| anchor.ticks, |anchor| anchor.boot_ns)
    }

    /// From the anchor before `ticks` to the next.
    pub fn pace(&self, ticks: u64) -> Pace {
        let (start_ticks, start_ns, ns_per_tick) =
            self.line(ticks, |anchor| anchor.ticks, |anchor| anchor.boot_ns);
        let next = self.anchors.partition_point(|it| it.ticks <= start_ticks);
        let length_ticks = (self.anchors.get(next)).map_or(0, |it| it.ticks - start_ticks);
        let ns_per_tick = (ns_per_tick * Pace::ONE as f64).round() as u64;
        // Over more ticks, the rate's last bit would show.
        let most_ticks = if ns_per_tick < u64::MAX { 1 << 44 } else { 0 };
        Pace {
            start_ticks,
            start_ns,
            length_ticks: length_ticks.min(most_ticks),
            ns_per_tick,
        }
    }

    /// The ticks at `boot_ns`.
    pub fn ticks(&self, boot_ns: u64) -> u64 {
        self.convert(boot_ns, |anchor| anchor.boot_ns, |anchor| anchor.ticks)
    }

    /// The length of a tick around `ticks`.
    pub fn ns_per_tick(&self, ticks: u64) -> f64 {
        self.line(ticks, |anchor| anchor.ticks, |anchor| anchor.boot_ns)
            .2
    }

    /// How many ticks `ns` last, at the latest rate.
    pub fn ticks_in(&self, ns: u64) -> u64 {
        (ns as f64 / self.ns_per_tick(u64::MAX)) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pace_converts_as_its_clock_does_and_only_in_its_stretch() {
        let mut clock = Clock::default();
        for (ticks, boot_ns) in [
            (1_000, 50),
            (2_999_000_321, 1_000_000_050),
            (7 << 30, 2 << 30),
        ] {
            clock.push(Anchor {
                ticks,
                boot_ns,
                wall_ns: 0,
            });
        }
        for ticks in (0..8 << 30).step_by(9_999_991) {
            let is_inside = (1_000..7 << 30).contains(&ticks);
            let expected = is_inside.then(|| clock.boot_ns(ticks));
            assert_eq!(clock.pace(ticks).boot_ns(ticks), expected);
        }
        assert_eq!(clock.pace(5_000).boot_ns(2_999_000_321), None);
    }
}

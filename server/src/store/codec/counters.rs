//! The number of profiles and of counters; then for each its id with two flags, its value, and the
//! figures that the flags announce.

use flamekeep_profile::counters::{Count, Counter, Counters};

use super::bytes::{Cursor, put};
use crate::store::Result;

/// Some of the value is estimated. How much is not follows, which is mostly 0.
const ESTIMATED: u128 = 1;
/// Some profiles lacked the counter. Their task-clock follows.
const PARTIAL: u128 = 2;

pub(super) fn encode(counters: &Counters, out: &mut Vec<u8>) {
    put(out, counters.profiles);
    put(out, counters.iter().len() as u64);
    let task_clock_ns = counters.task_clock_ns();
    for (counter, Count { value, estimated, covered_ns }) in counters.iter() {
        let extras = [
            estimated.map(|estimated| (ESTIMATED, value.saturating_sub(estimated))),
            (covered_ns < task_clock_ns).then(|| (PARTIAL, task_clock_ns - covered_ns)),
        ];
        put(out, extras.iter().flatten().fold(counter.id() << 2, |head, (flag, _)| head | flag));
        put(out, value);
        extras.into_iter().flatten().for_each(|(_, figure)| put(out, figure));
    }
}

pub(super) fn decode(cursor: &mut Cursor<'_>) -> Result<Counters> {
    let mut counters = Counters::default();
    counters.profiles = cursor.wide()?;
    let mut task_clock_ns = 0;
    for _ in 0..cursor.number::<u16>()? {
        let (head, value) = (cursor.wide()?, cursor.wide()?);
        let estimated = if head & ESTIMATED == 0 { None } else { Some(value.saturating_sub(cursor.wide()?)) };
        let uncovered_ns = if head & PARTIAL == 0 { 0 } else { cursor.wide()? };
        let Some(counter) = Counter::from_id(head >> 2) else { continue };
        // It sorts first.
        if counter == Counter::TASK_CLOCK {
            task_clock_ns = value;
        }
        counters
            .add(counter, Count { value, estimated, covered_ns: task_clock_ns.saturating_sub(uncovered_ns) });
    }
    Ok(counters)
}

#[cfg(test)]
mod tests {
    use flamekeep_profile::counters::Reading;

    use super::*;
    use crate::store::{SeriesId, SeriesSet, Totals};

    #[test]
    fn counters_come_back_and_take_no_space_when_absent() {
        let estimate = Reading { value: u64::MAX, is_estimated: true };
        let mut counters =
            Counters::of([(Counter::TASK_CLOCK, Reading::exact(70)), (Counter::CYCLES, estimate)]);
        counters += &Counters::of([
            (Counter::TASK_CLOCK, Reading::exact(30)),
            (Counter::CYCLES, Reading::exact(5)),
            ("rffffffffffffffff".parse().unwrap(), Reading::exact(0)),
        ]);
        let encoded = |totals: &Totals| {
            let mut bytes = Vec::new();
            totals.encode(0, &mut bytes);
            bytes
        };
        let plain = Totals {
            series: SeriesSet::of(SeriesId(1)),
            seen: Some(Default::default()),
            ..Totals::default()
        };
        assert_eq!(encoded(&plain), [2, 0, 0, 0, 0, 0]);
        let counted = Totals { counters, ..plain };
        let bytes = encoded(&counted);
        let mut cursor = Cursor(&bytes);
        assert_eq!((Totals::decode(0, &mut cursor).unwrap(), cursor.0.len()), (counted, 0));
    }
}

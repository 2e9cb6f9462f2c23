//! A thread that starts while we attach may both inherit events and get its own. Where that can have
//! happened, only the first event heard from counts for each thread, CPU and fixed period.

use foldhash::HashMap;

use crate::sample::Sample;

const MOST_REMEMBERED: usize = 1 << 16;

#[derive(Default)]
pub(super) struct FirstEvents(HashMap<(u32, u32, u64), u64>);

impl FirstEvents {
    pub fn is_duplicate(&mut self, sample: &Sample<'_>, cpu: u32, has_fixed_period: bool) -> bool {
        // Forgetting is harmless: whichever event is heard from next serves as well.
        if self.0.len() > MOST_REMEMBERED {
            self.0.clear();
        }
        let period = if has_fixed_period { sample.period } else { 0 };
        *self.0.entry((sample.tid, cpu, period)).or_insert(sample.event_id) != sample.event_id
    }
}

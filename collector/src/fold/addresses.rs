//! The instructions at which a window's samples were taken.

use std::sync::Arc;

use flamekeep_profile::{Amount, Code, HotAddresses};
use foldhash::HashMap;

use crate::binary::{Binary, BinaryId};
use crate::location::Location;
use crate::unwind::RawSample;

/// An entry of a map, and its copy while the window is written.
const ADDRESS_BYTES: usize = 160;
const CODE_BYTES: usize = 400;

/// Samples and weight.
type ByAddress = HashMap<u64, (u64, u64)>;

#[derive(Default)]
pub struct Leaves {
    /// By binary, the frame of the thread's name, and whether the addresses are exact.
    codes: HashMap<(BinaryId, u32, bool), (Code, ByAddress)>,
}

impl Leaves {
    /// Returns the memory that it has newly taken. Code that has no build id cannot be found again,
    /// and is left out.
    pub fn add(&mut self, sample: &RawSample, leaf: &Location, thread_frame: u32) -> usize {
        let Location::Binary(binary, address) = leaf else { return 0 };
        if binary.build_id.is_empty() {
            return 0;
        }
        let mut bytes = 0;
        let (_, amounts) =
            self.codes.entry((binary.id, thread_frame, sample.is_exact)).or_insert_with(|| {
                bytes += CODE_BYTES;
                (code_of(binary, &sample.thread, sample.is_exact), HashMap::default())
            });
        let (samples, weight) = amounts.entry(address.0).or_insert_with(|| {
            bytes += ADDRESS_BYTES;
            (0, 0)
        });
        *samples += 1;
        *weight = weight.saturating_add(sample.period);
        bytes
    }

    pub fn move_into(self, addresses: &mut HotAddresses) {
        for (code, amounts) in self.codes.into_values() {
            let sums = addresses.of(code);
            for (address, (samples, weight)) in amounts {
                *sums.entry(address).or_default() += Amount::new(samples.into(), weight.into());
            }
        }
    }
}

fn code_of(binary: &Binary, thread: &Arc<str>, is_exact: bool) -> Code {
    Code { build_id: binary.build_id.clone(), module: binary.name.clone(), process: thread.clone(), is_exact }
}

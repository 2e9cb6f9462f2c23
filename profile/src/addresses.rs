//! Hot addresses: the instructions at which samples were taken, for annotation.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use crate::Amount;

/// The longest build id, in hex digits.
const LONGEST_BUILD_ID: usize = 128;

/// Whose instructions some addresses are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Code {
    /// Lower-case hex.
    pub build_id: Arc<str>,
    pub module: Arc<str>,
    /// The root frame of the stacks: the name of the process or thread.
    pub process: Arc<str>,
    /// Whether the hardware recorded the very instruction. Otherwise a sample may lie a little after it.
    pub is_exact: bool,
}

/// Amounts by address, as the binary's own symbol table has it.
pub type AddressAmounts = HashMap<u64, Amount>;

/// The leaves of some of a profile's stacks, by instruction. They add up as stacks do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HotAddresses(pub BTreeMap<Code, AddressAmounts>);

impl HotAddresses {
    pub fn of(&mut self, code: Code) -> &mut AddressAmounts {
        self.0.entry(code).or_default()
    }

    pub fn count(&self) -> usize {
        self.0.values().map(AddressAmounts::len).sum()
    }

    pub fn total(&self) -> Amount {
        self.0.values().flat_map(AddressAmounts::values).copied().sum()
    }

    /// Each code's addresses in ascending order, so that what is made of them repeats.
    pub fn sorted(&self) -> Vec<(&Code, Vec<(u64, Amount)>)> {
        let sorted = |amounts: &AddressAmounts| {
            let mut entries: Vec<_> = amounts.iter().map(|(&address, &amount)| (address, amount)).collect();
            entries.sort_unstable_by_key(|&(address, _)| address);
            entries
        };
        self.0.iter().map(|(code, amounts)| (code, sorted(amounts))).collect()
    }
}

/// Whether it is the lower-case hex of 1 to 64 bytes.
pub fn is_build_id(text: &str) -> bool {
    (2..=LONGEST_BUILD_ID).contains(&text.len())
        && text.len().is_multiple_of(2)
        && text.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
}

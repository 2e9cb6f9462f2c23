//! A profile's hot addresses. They are headers, so a reader that predates them skips them.
//!
//! ```text
//! # code 9f3a…c1 skid shop`worker
//! # at 4a17 3 30303030
//! ```

use std::io::{self, Write};

use super::frame_text::{escape, unescape};
use super::reader::{count, split_at_first};
use crate::{Amount, Code, HotAddresses, is_build_id};

/// A file's name has at most 255 bytes, and a thread's 15.
const LONGEST_NAME: usize = 1024;

pub(super) fn write(out: &mut impl Write, addresses: &HotAddresses) -> io::Result<()> {
    for (code, entries) in addresses.sorted() {
        let precision = if code.is_exact { "exact" } else { "skid" };
        let (module, process) = (escape(&code.module, &['`']), escape(&code.process, &['`']));
        writeln!(out, "# code {} {precision} {module}`{process}", code.build_id)?;
        for (address, amount) in entries {
            writeln!(out, "# at {address:x} {} {}", amount.samples, amount.weight)?;
        }
    }
    Ok(())
}

/// One section's addresses, in the order of their lines.
#[derive(Default)]
pub(super) struct Draft(Vec<(Code, Vec<(u64, Amount)>)>);

impl Draft {
    pub fn code(&mut self, value: &[u8]) -> Result<(), String> {
        let (build_id, rest) = split_at_first(value, b' ');
        let (precision, names) = split_at_first(rest, b' ');
        let (module, process) = split_at_first(names, b'`');
        let (build_id, module, process) = (unescape(build_id), unescape(module), unescape(process));
        if !is_build_id(&build_id) {
            return Err("a build id is 1 to 64 bytes in lower-case hex".to_owned());
        }
        if module.len().max(process.len()) > LONGEST_NAME {
            return Err(format!("the name of a module or a process has at most {LONGEST_NAME} bytes"));
        }
        let is_exact = precision == b"exact";
        let code =
            Code { build_id: build_id.into(), module: module.into(), process: process.into(), is_exact };
        self.0.push((code, Vec::new()));
        Ok(())
    }

    pub fn at(&mut self, value: &[u8]) -> Result<(), String> {
        let (_, entries) = self.0.last_mut().ok_or("this belongs after a `# code` line")?;
        let (address, figures) = split_at_first(value, b' ');
        let (samples, weight) = split_at_first(figures, b' ');
        let address =
            u64::from_str_radix(&unescape(address), 16).map_err(|_| "an address is up to 16 hex digits")?;
        entries.push((address, Amount::new(count(samples, "sample count")?, count(weight, "weight")?)));
        Ok(())
    }

    /// `stacks` is the sum of the section's stacks.
    pub fn finish(self, stacks: impl FnOnce() -> Amount) -> Result<HotAddresses, String> {
        let mut addresses = HotAddresses::default();
        for (code, entries) in self.0.into_iter().filter(|(_, entries)| !entries.is_empty()) {
            let amounts = addresses.of(code);
            amounts.reserve(entries.len());
            entries.into_iter().for_each(|(address, amount)| *amounts.entry(address).or_default() += amount);
        }
        let placed = addresses.total();
        let all = if placed.is_zero() { placed } else { stacks() };
        if placed.samples > all.samples || placed.weight > all.weight {
            return Err("the profile's hot addresses add up to more than its stacks".to_owned());
        }
        Ok(addresses)
    }
}

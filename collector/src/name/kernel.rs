//! The names of the kernel's functions and its modules', from `/proc/kallsyms`.

use std::fs::File;
use std::io::{BufRead, BufReader};

/// The list gives no sizes. No function is this long, so an address further on is in unlisted code.
const LONGEST_FUNCTION: u64 = 128 << 10;

#[derive(Default)]
pub struct KernelSymbols {
    /// An address, and where in `text` its line starts; by address.
    functions: Vec<(u64, u32)>,
    /// Lines of `name` or `name\t[module]`.
    text: String,
}

impl KernelSymbols {
    /// Empty where the kernel hides its addresses.
    pub fn load() -> Self {
        File::open("/proc/kallsyms")
            .map(|file| Self::parse(BufReader::with_capacity(64 << 10, file)))
            .unwrap_or_default()
    }

    /// Whether `load` would find names, at a thousandth of its cost.
    pub fn are_visible() -> bool {
        let lines = File::open("/proc/kallsyms").into_iter().flat_map(|file| BufReader::new(file).lines());
        lines.map_while(Result::ok).take(4000).any(|line| !line.starts_with("0000000000000000"))
    }

    /// `ffffffffc0a01230 t nft_do_chain\t[nf_tables]`
    fn parse(mut lines: impl BufRead) -> Self {
        let mut symbols = Self::default();
        let mut line = String::new();
        while lines.read_line(&mut line).is_ok_and(|length| length > 0) {
            if let Some((digits, " t " | " T " | " w " | " W ", name)) = split(&line)
                && let Ok(address @ 1..) = u64::from_str_radix(digits, 16)
                // Padding before each function, which doubles the list.
                && !name.starts_with("__pfx_")
            {
                symbols.functions.push((address, symbols.text.len() as u32));
                symbols.text.push_str(name);
            }
            line.clear();
        }
        // Sorted already, but for the modules at the end, which a stable sort makes use of.
        symbols.functions.sort();
        symbols.functions.shrink_to_fit();
        symbols.text.shrink_to_fit();
        symbols
    }

    /// The function, and its module unless it is the kernel's own.
    pub fn name(&self, address: u64) -> Option<(&str, Option<&str>)> {
        let &(start, at) =
            self.functions[..self.functions.partition_point(|&(start, _)| start <= address)].last()?;
        let line = self.text[at as usize..].lines().next().filter(|_| address - start < LONGEST_FUNCTION)?;
        Some(line.split_once('\t').map_or((line, None), |(name, module)| (name, Some(module))))
    }
}

fn split(line: &str) -> Option<(&str, &str, &str)> {
    Some((line.get(..16)?, line.get(16..19)?, line.get(19..)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_of_the_kernel_and_of_modules_are_found() {
        let list = "ffffffff81000100 T schedule\nffffffffc0a01230 t nft_do_chain\t[nf_tables]\n\
                    ffffffff81000200 T __pfx_vfs_read\nffffffff81000210 T vfs_read\nffffffff81000300 D jiffies\n";
        let symbols = KernelSymbols::parse(list.as_bytes());
        assert_eq!(symbols.name(0xffff_ffff_8100_01ff), Some(("schedule", None)));
        assert_eq!(symbols.name(0xffff_ffff_8100_0310), Some(("vfs_read", None)));
        assert_eq!(symbols.name(0xffff_ffff_c0a0_1240), Some(("nft_do_chain", Some("[nf_tables]"))));
        assert_eq!(symbols.name(0xffff_ffff_a000_0000), None);
        assert_eq!(KernelSymbols::parse(&b"0000000000000000 T schedule\n"[..]).name(5), None);
    }
}

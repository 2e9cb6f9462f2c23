//! Compresses the bulk of an upload once, to be sent many times behind different beginnings.
//!
//! Compressing an upload takes longer than storing it, so a driver that did so each time would
//! measure itself. A zstd frame is a header and a row of blocks (RFC 8878), and an uncompressed block
//! changes nothing that later blocks depend on. So a fresh beginning can go in front of blocks that
//! were compressed earlier, and the server still gets one frame, as it does from a collector.

use std::io;

use zstd::zstd_safe::CParameter;

/// As in the collector.
const LEVEL: i32 = 1;
const WINDOW_LOG: u8 = 19;
const LARGEST_BLOCK: usize = 128 << 10;
/// The magic number, "four bytes of content size follow", and the window's size.
const FRAME_HEADER: [u8; 6] = [0x28, 0xb5, 0x2f, 0xfd, 0x80, (WINDOW_LOG - 10) << 3];

pub struct Ending {
    blocks: Vec<u8>,
    text_bytes: usize,
}

impl Ending {
    pub fn compress(text: &[u8]) -> io::Result<Self> {
        let mut compressor = zstd::bulk::Compressor::new(LEVEL)?;
        compressor.set_parameter(CParameter::ContentSizeFlag(false))?;
        compressor.set_parameter(CParameter::WindowLog(WINDOW_LOG.into()))?;
        Ok(Self { blocks: compressor.compress(text)?[FRAME_HEADER.len()..].to_vec(), text_bytes: text.len() })
    }

    /// A frame that holds `beginning` and then this.
    pub fn behind(&self, beginning: &[u8]) -> Vec<u8> {
        let mut frame = Vec::with_capacity(beginning.len() + self.blocks.len() + 64);
        frame.extend(FRAME_HEADER);
        frame.extend(((beginning.len() + self.text_bytes) as u32).to_le_bytes());
        for block in beginning.chunks(LARGEST_BLOCK) {
            // The three low bits are zero: not the last block, and not compressed.
            frame.extend(&((block.len() as u32) << 3).to_le_bytes()[..3]);
            frame.extend(block);
        }
        frame.extend(&self.blocks);
        frame
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_decompresses_to_both_parts_whatever_their_sizes() {
        let text = |lines: usize| {
            (0..lines).map(|line| format!("main;work_{} {line}\n", line % 97)).collect::<String>()
        };
        for (first, second) in [(0, 1), (1, 0), (3, 200_000), (20_000, 50)] {
            let frame = Ending::compress(text(second).as_bytes()).unwrap().behind(text(first).as_bytes());
            assert!(zstd::decode_all(&frame[..]).unwrap() == (text(first) + &text(second)).as_bytes());
        }
    }
}

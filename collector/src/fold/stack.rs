//! Turns a sample's locations into its stack of frames.

use flamekeep_profile::Frame;

use crate::location::Location;
use crate::name::Namer;
use crate::unwind::RawSample;

/// Inlined calls multiply a deep recursion's frames, and a server refuses an upload that has a stack of over
/// 16,384. Past either of these, the outer frames are left out.
const MOST_FRAMES: usize = 16_000;
const MOST_TEXT_BYTES: usize = 4 << 20;

/// Fills `stack` root first, and says whether it is whole. `locations` are leaf first.
pub fn name_stack(
    namer: &mut Namer,
    sample: &RawSample,
    locations: &[Location],
    stack: &mut Vec<u32>,
) -> bool {
    stack.clear();
    let (mut is_whole, mut text_bytes) = (sample.is_whole, 0);
    for location in locations {
        if stack.len() > MOST_FRAMES || text_bytes > MOST_TEXT_BYTES {
            is_whole = false;
            break;
        }
        let before = stack.len();
        namer.push_frames(location, sample.jit.as_ref(), stack);
        text_bytes += stack[before..].iter().map(|&frame| namer.frames.text(frame).len()).sum::<usize>();
    }
    if !is_whole {
        stack.push(namer.frames.intern(&Frame::truncated()));
    }
    stack.push(namer.thread(&sample.thread));
    stack.reverse();
    is_whole
}

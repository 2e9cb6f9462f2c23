//! Keeps a thread that starts others from losing its samples to them.
//!
//! Where a child has inherited all of its parent's events, a switch between the two swaps their events
//! instead of stopping them. The parent's way toward its next sample then ends with the child, and one that
//! forks and waits in turns is never sampled. An anchor, an event that is not inherited, rules the swap out.
//! But the swap makes switches cheap, so a parent gets an anchor only once a child of it has ended.

use std::os::fd::OwnedFd;

use foldhash::HashMap;

use super::attributes::base_attributes;
use super::{Event, Record};
use crate::sys;

/// These bound descriptors and memory, also where the record of an exit is lost.
const MOST_ANCHORS: usize = 1024;
const MOST_CHILDREN: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Parents {
    parent_of_thread: HashMap<u32, u32>,
    /// By thread. `None` where it had ended already, or is not ours to watch.
    anchors: HashMap<u32, Option<OwnedFd>>,
}

impl Parents {
    pub fn follow(&mut self, cpu: u32, record: &Record<'_>) {
        match *record {
            Record::Fork { tid, parent_tid, .. } if parent_tid != 0 => {
                if self.parent_of_thread.len() >= MOST_CHILDREN {
                    self.parent_of_thread.clear();
                }
                self.parent_of_thread.insert(tid, parent_tid);
            }
            Record::Exit { tid, .. } => {
                self.anchors.remove(&tid);
                if let Some(parent) = self.parent_of_thread.remove(&tid) {
                    self.anchor(parent, cpu);
                }
            }
            _ => {}
        }
    }

    fn anchor(&mut self, tid: u32, cpu: u32) {
        if self.anchors.len() >= MOST_ANCHORS {
            self.anchors.clear();
        }
        self.anchors.entry(tid).or_insert_with(|| {
            let mut attributes = base_attributes(Event::DUMMY);
            attributes.set_disabled(1);
            sys::open_event(attributes, tid as i32, cpu, 0).ok()
        });
    }
}

//! A host's window as a pprof file, which other systems can take too.

use flamekeep_profile::export::{self, ExportInfo};
use flamekeep_profile::{Amount, CallTree, Labels, ProfileType};

use super::Fleet;
use super::host::HostWindow;
use crate::time::Span;

pub struct PprofFile {
    pub service: String,
    pub labels: Labels,
    pub span: Span,
    pub gzipped: Vec<u8>,
}

impl Fleet {
    /// Only the busy service's stacks: pprof has no place for counters.
    pub fn pprof_file(&self, number: u64) -> PprofFile {
        let drawn = HostWindow::draw(self, number);
        let (mut tree, mut ids) = (CallTree::default(), vec![None; self.workload.frames.len()]);
        for (stack, &count) in &drawn.stacks {
            let intern = |&frame: &u32| {
                let frame = frame as usize;
                *ids[frame].get_or_insert_with(|| tree.intern(self.workload.frames[frame].clone()))
            };
            let frames = Vec::from_iter(stack.iter().map(intern));
            // With no sample counts the file has one column. Parca would store a second as a second profile.
            tree.add_stack(frames, Amount::new(0, self.amount(count.into()).weight));
        }
        let window = drawn.window();
        let info =
            ExportInfo { title: String::new(), profile_type: ProfileType::cpu(), window: Some(window) };
        PprofFile {
            service: drawn.service.to_owned(),
            labels: drawn.labels(),
            span: Span { from: window.start.seconds(), to: window.end.seconds() },
            gzipped: export::pprof(&tree, &info),
        }
    }
}

//! A closed window, and its text.

use std::collections::BTreeSet;
use std::io::{self, Write};

use flamekeep_profile::upload::{SectionHead, UploadHead, UploadWriter};
use flamekeep_profile::{Amount, HotAddresses};
use foldhash::HashMap;

use super::scraped::ScrapedSection;
use crate::name::Frames;

/// Frames, root first, with their samples and weight.
pub(super) type StackLine = (Box<[u32]>, (u64, u64));

pub struct Folded<'a> {
    pub(super) frames: &'a Frames,
    pub(super) sections: Vec<(SectionHead, Vec<StackLine>, HotAddresses)>,
    pub(super) scraped: Vec<ScrapedSection>,
    pub troubles: BTreeSet<String>,
}

impl Folded<'_> {
    pub fn services(&self) -> impl Iterator<Item = &String> {
        self.sections
            .iter()
            .map(|(head, ..)| &head.service)
            .chain(self.scraped.iter().map(|it| &it.head.service))
    }

    /// `last_seen` has the sequence number of the last upload that held each service.
    pub fn write<W: Write>(
        &self,
        out: W,
        head: &UploadHead,
        last_seen: &HashMap<String, u32>,
    ) -> io::Result<W> {
        let mut writer = UploadWriter::new(out, head)?;
        let start = |writer: &mut UploadWriter<W>, head: &SectionHead| {
            writer.section(head)?;
            last_seen.get(&head.service).map_or(Ok(()), |&sequence| writer.follows(sequence))
        };
        for (head, lines, addresses) in &self.sections {
            start(&mut writer, head)?;
            for (stack, (samples, weight)) in lines {
                let amount = Amount::new((*samples).into(), (*weight).into());
                writer.stack(stack.iter().map(|&frame| self.frames.text(frame)), amount)?;
            }
            writer.addresses(addresses)?;
        }
        for ScrapedSection { head, frames, stacks } in &self.scraped {
            start(&mut writer, head)?;
            for (stack, amount) in stacks {
                writer.stack(stack.iter().map(|&frame| frames[frame as usize].as_str()), *amount)?;
            }
        }
        writer.finish()
    }
}

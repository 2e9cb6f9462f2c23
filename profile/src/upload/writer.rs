use std::io::{self, Write};

use super::frame_text::escape;
use super::{MAGIC, SENT_QUALITY, SectionHead, UploadHead, VERSION};
use crate::{Amount, HotAddresses, Labels, Quality};

/// Writes an upload piece by piece, so that the text never has to exist uncompressed.
pub struct UploadWriter<W: Write> {
    out: W,
}

impl<W: Write> UploadWriter<W> {
    pub fn new(out: W, head: &UploadHead) -> io::Result<Self> {
        let mut writer = Self { out };
        writeln!(writer.out, "{MAGIC}{VERSION}")?;
        if let Some(position) = head.position {
            writeln!(writer.out, "# stream {:032x} {}", position.stream, position.sequence)?;
        }
        writer.pairs("collector", &head.collector)?;
        for trouble in &head.troubles {
            writeln!(writer.out, "# trouble {}", escape(trouble, &[]))?;
        }
        Ok(writer)
    }

    /// Starts a profile; the stacks that follow belong to it.
    pub fn section(&mut self, head: &SectionHead) -> io::Result<()> {
        writeln!(self.out, "# profile {}", escape(&head.service, &[]))?;
        writeln!(self.out, "# type {} {}", head.profile_type.unit, escape(&head.profile_type.name, &[]))?;
        writeln!(self.out, "# window {} {}", head.window.start.0, head.window.end.0)?;
        self.pairs("label", &head.labels)?;
        for (name, figure) in Quality::NAMES.iter().zip(head.quality.figures()) {
            if figure > 0 && SENT_QUALITY.contains(name) {
                writeln!(self.out, "# quality {name}={figure}")?;
            }
        }
        for (counter, count) in head.counters.iter() {
            let remark = if count.estimated.is_some() { " estimated" } else { "" };
            writeln!(self.out, "# counter {counter}={}{remark}", count.value)?;
        }
        Ok(())
    }

    /// Names the last upload of the stream that held this section's service. A server keeps the
    /// sequence numbers that it has stored as ranges, a service at a time; without this, each
    /// window in which the service was idle would leave a gap there for good.
    pub fn follows(&mut self, sequence: u32) -> io::Result<()> {
        writeln!(self.out, "# follows {sequence}")
    }

    /// Takes frames that [`encode_frame`] has made, so that a caller can encode each frame once.
    pub fn stack<'a>(
        &mut self,
        root_first: impl IntoIterator<Item = &'a str>,
        amount: Amount,
    ) -> io::Result<()> {
        for (depth, frame) in root_first.into_iter().enumerate() {
            if depth > 0 {
                self.out.write_all(b";")?;
            }
            self.out.write_all(frame.as_bytes())?;
        }
        writeln!(self.out, " {} {}", amount.samples, amount.weight)
    }

    /// Of the section's stacks; they may cover only some of those.
    pub fn addresses(&mut self, addresses: &HotAddresses) -> io::Result<()> {
        super::addresses::write(&mut self.out, addresses)
    }

    pub fn finish(mut self) -> io::Result<W> {
        writeln!(self.out, "# end")?;
        Ok(self.out)
    }

    fn pairs(&mut self, header: &str, pairs: &Labels) -> io::Result<()> {
        pairs.iter().try_for_each(|(name, value)| {
            writeln!(self.out, "# {header} {}={}", escape(name, &['=']), escape(value, &[]))
        })
    }
}

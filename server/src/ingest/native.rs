//! `POST /api/v1/profiles`: a collector's upload, or a file in any format that we read.

use std::collections::BTreeSet;
use std::sync::Arc;

use flamekeep_profile::formats::{self, Format, ReadOptions};
use flamekeep_profile::upload::{self, SectionHead, StackLine};
use flamekeep_profile::{Amount, Counted, HOST_SERVICE, Labels, UnixMillis, Window};

use super::{IngestError, Prepared};
use crate::store::{CollectorReport, Entry, Line, Receipt, Stacks};

/// Less than this is the request's time on the way, not a wrong clock.
const CLOCK_TOLERANCE_MS: i64 = 2000;

#[derive(Debug, Default)]
pub struct NativeRequest {
    pub service: Option<String>,
    /// They win over a profile's own.
    pub labels: Labels,
    pub from: Option<UnixMillis>,
    pub to: Option<UnixMillis>,
    /// For each of those two that was written as `now` or `now-…`, the present that it was counted from.
    pub counted_from: [Option<UnixMillis>; 2],
    pub options: ReadOptions,
    /// How far the sender's clock was behind ours when the request's headers arrived.
    pub clock_behind_ms: i64,
}

impl NativeRequest {
    pub fn read(&self, body: &[u8], prepared: &mut Prepared) -> Result<(), IngestError> {
        // Where one end is left out, it follows the other.
        let [from, to] = self.counted_from;
        prepared.counted_from = [self.from.map_or(to, |_| from), self.to.map_or(from, |_| to)];
        let plain = formats::decompress(body, &prepared.limits)?;
        let is_upload =
            self.options.format.is_none_or(|format| format == Format::Upload) && upload::is_upload(&plain);
        if is_upload {
            self.read_upload(Arc::new(plain.into_owned()), prepared)
        } else {
            self.read_file(&plain, prepared)
        }
    }

    fn read_file(&self, plain: &[u8], prepared: &mut Prepared) -> Result<(), IngestError> {
        let missing = || {
            IngestError::Invalid(
                "say which service the profile is of: add ?service=NAME, or --service NAME".to_owned(),
            )
        };
        let service = self.service.as_deref().ok_or_else(missing)?;
        let parsed = formats::read(plain, &self.options, &prepared.limits)?;
        prepared.warnings.extend(parsed.warnings);
        for mut profile in parsed.profiles {
            profile.labels.extend(self.labels.clone());
            profile.window = Some(self.window(profile.window, prepared));
            prepared.add(service, profile)?;
        }
        Ok(())
    }

    fn read_upload(&self, text: Arc<Vec<u8>>, prepared: &mut Prepared) -> Result<(), IngestError> {
        let upload = upload::read_upload(&text, &prepared.limits)?;
        let correction =
            if self.clock_behind_ms.abs() > CLOCK_TOLERANCE_MS { self.clock_behind_ms } else { 0 };
        prepared.bytes += text.len();
        let own_services: BTreeSet<&str> = upload
            .sections
            .iter()
            .map(|it| it.head.service.as_str())
            .filter(|&it| it != HOST_SERVICE)
            .collect();
        if let Some(service) = self.service.as_ref().filter(|_| own_services.len() > 1) {
            let count = own_services.len();
            prepared
                .warnings
                .push(format!("its {count} services are all stored as {service:?}, as was asked"));
        }
        for section in upload.sections {
            let SectionHead { service, profile_type, window, mut labels, quality, counters } = section.head;
            labels.extend(self.labels.clone());
            // A stream's window is never moved to the present: old weight would pass for new.
            let is_as_sent = upload.head.position.is_some() && self.from.or(self.to).is_none();
            let window = window.moved_by(correction);
            let window = if is_as_sent { window } else { self.window(Some(window), prepared) };
            let lines: Vec<Line> = section.lines.iter().map(|line| locate(line, &text)).collect();
            prepared.bytes += size_of_val(lines.as_slice());
            let estimates_cpu = profile_type.name == "cycles" && quality.charged_ns > 0;
            let stacks = Stacks::Lines { text: text.clone(), lines };
            let addresses = section.addresses;
            prepared.bytes += addresses.count() * 2 * size_of::<(u64, Amount)>();
            let entry = Entry {
                profile_type,
                labels,
                window,
                counted: Counted::InWindow,
                quality,
                counters,
                stacks,
                spans: Vec::new(),
                addresses,
                estimates_cpu,
            };
            // The host's counters hold every service's, and would double those of the one that is named.
            let renamed = self.service.as_ref().filter(|_| service != HOST_SERVICE);
            let of_service = prepared.add_entry(renamed.unwrap_or(&service), entry)?;
            let follows = section.follows.filter(|_| self.service.is_none());
            of_service.receipt =
                of_service.receipt.or(upload.head.position.map(|it| Receipt::of_stream(it, follows)));
        }
        let mut report = CollectorReport { facts: upload.head.collector, troubles: upload.head.troubles };
        if correction != 0 {
            let (seconds, way) =
                (correction.unsigned_abs() / 1000, if correction > 0 { "behind" } else { "ahead of" });
            report.troubles.push(format!(
                "Its clock is {seconds} s {way} the server's, which corrects for that. Run NTP."
            ));
        }
        prepared.collector = report.facts.remove("host").map(|host| (host, report));
        Ok(())
    }

    /// The request's times win over the file's own, which wins over the present if it is in reach.
    fn window(&self, own: Option<Window>, prepared: &mut Prepared) -> Window {
        let length = own.map_or(0, |own| own.end.0.saturating_sub(own.start.0).max(0));
        let starting = |start: UnixMillis| Window { start, end: UnixMillis(start.0.saturating_add(length)) };
        match (self.from, self.to, own.filter(|own| prepared.takes(own.start))) {
            (Some(start), Some(end), _) => Window { start, end },
            (Some(start), None, _) => starting(start),
            (None, Some(end), _) => starting(UnixMillis(end.0 - length)),
            (None, None, Some(own)) => own,
            (None, None, None) => {
                prepared.has_undated = true;
                starting(prepared.now)
            }
        }
    }
}

fn locate(line: &StackLine<'_>, text: &[u8]) -> Line {
    let start = line.text.as_ptr().addr() - text.as_ptr().addr();
    Line { span: start..start + line.text.len(), amount: line.amount }
}

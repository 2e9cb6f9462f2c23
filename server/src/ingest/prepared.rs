use std::collections::BTreeMap;

use flamekeep_profile::capture::captured_service;
use flamekeep_profile::formats::FormatError;
use flamekeep_profile::{
    Amount, Counted, Frame, HOST_SERVICE, Limits, Profile, ProfileType, SpanSample, Unit, UnixMillis, Window,
};

use super::IngestError;
use crate::clock::{DAY, HOUR, MINUTE, TimeRange, floor_to, rfc3339};
use crate::store::{CollectorReport, Entry, FINEST_STEP, Receipt, Stacks};

const MAX_AHEAD: i64 = 10 * MINUTE;
const MAX_WINDOW: i64 = 366 * DAY;
/// What a span takes while it is written, apart from its stacks.
const SPAN_BYTES: usize = 512;

/// The profiles of one request, each checked and ready to be stored.
pub struct Prepared {
    pub limits: Limits,
    /// The time of a profile that has none.
    pub now: UnixMillis,
    pub warnings: Vec<String>,
    /// Only a capture's own route may write to its result.
    pub is_of_capture: bool,
    /// For the start and the end of the windows: the present from which the request counted it, if it did.
    pub(super) counted_from: [Option<UnixMillis>; 2],
    oldest: i64,
    /// Whether a profile got `now` for want of a time of its own.
    pub(super) has_undated: bool,
    pub(super) services: BTreeMap<String, ServiceEntries>,
    pub(super) collector: Option<(String, CollectorReport)>,
    /// Roughly the memory that it holds.
    pub(super) bytes: usize,
    label_bytes: usize,
    span_bytes: usize,
}

#[derive(Default)]
pub(super) struct ServiceEntries {
    pub entries: Vec<Entry>,
    pub receipt: Option<Receipt>,
}

impl Prepared {
    pub(super) fn new(limits: Limits, now: UnixMillis, oldest: i64) -> Self {
        // Whole seconds, as the arrival of an idempotency key is.
        let now = UnixMillis::from_seconds(now.seconds());
        Self {
            limits,
            now,
            warnings: Vec::new(),
            is_of_capture: false,
            counted_from: [None; 2],
            oldest,
            has_undated: false,
            services: BTreeMap::new(),
            collector: None,
            bytes: 0,
            label_bytes: 0,
            span_bytes: 0,
        }
    }

    /// Refuses a profile whose window is beyond retention or in the future.
    pub fn add(&mut self, service: &str, profile: Profile) -> Result<(), IngestError> {
        let keeps_spans = self.keeps_spans(&profile);
        let Profile { profile_type, labels, window, counted, quality, stacks, spans } = profile;
        let names: usize = stacks.frames().map(|frame| size_of::<Frame>() + frame.name.len()).sum();
        self.bytes += names + stacks.node_count() * 2 * size_of::<Amount>();
        self.has_undated |= window.is_none();
        let window = window.unwrap_or(Window::instant(self.now));
        let entry = Entry {
            profile_type,
            labels,
            window,
            counted,
            quality,
            counters: Default::default(),
            stacks: Stacks::Tree(stacks),
            spans: if keeps_spans { spans } else { Vec::new() },
            addresses: Default::default(),
            estimates_cpu: false,
        };
        self.add_entry(service, entry).map(drop)
    }

    /// Makes what has been added count once, if a request with the same hash comes again within an
    /// hour. Unlike a client's key, this takes no round trip of its own.
    pub fn count_once(&mut self, request_hash: u128) {
        let receipt = Receipt::of_content(request_hash, self.now.seconds() + HOUR);
        self.services.values_mut().for_each(|service| service.receipt = Some(receipt));
    }

    /// Whether a profile that starts then would be stored.
    pub fn takes(&self, start: UnixMillis) -> bool {
        (self.oldest..=self.now.seconds() + MAX_AHEAD).contains(&start.seconds())
    }

    pub(super) fn add_entry(
        &mut self,
        service: &str,
        mut entry: Entry,
    ) -> Result<&mut ServiceEntries, IngestError> {
        entry.labels.retain(|_, value| !value.is_empty());
        self.check_names(service, &entry).map_err(IngestError::Invalid)?;
        self.check_window(entry.window)?;
        self.count_labels(&entry)?;
        let of_service = self.services.entry(service.to_owned()).or_default();
        of_service.entries.push(entry);
        Ok(of_service)
    }

    /// Makes the request count once under a client's key, at the time when that first arrived.
    pub(super) fn bind(&mut self, receipt: Receipt, first_arrival: UnixMillis) {
        for service in self.services.values_mut() {
            service.receipt.get_or_insert(receipt);
            for Entry { window, .. } in &mut service.entries {
                let is_undated = self.has_undated && window.start == self.now;
                let counted_from = if is_undated { [Some(self.now); 2] } else { self.counted_from };
                let [to_start, to_end] = counted_from.map(|now| now.map_or(0, |now| first_arrival.0 - now.0));
                window.start.0 += to_start;
                window.end.0 = window.start.0.max(window.end.0 + to_end);
            }
        }
    }

    pub(super) fn range(&self) -> Option<TimeRange> {
        let entries = self.services.values().flat_map(|service| &service.entries);
        let ranges = entries.map(|entry| {
            let from = floor_to(entry.window.start.seconds(), FINEST_STEP);
            TimeRange { from, to: entry.window.end.seconds().max(from + FINEST_STEP) }
        });
        ranges.reduce(TimeRange::spanning)
    }

    /// A snapshot, or a count from the start of a process, is no cost of the span that it names.
    fn keeps_spans(&mut self, Profile { profile_type, counted, stacks, spans, .. }: &Profile) -> bool {
        if spans.is_empty()
            || profile_type.is_snapshot()
            || matches!(counted, Counted::SinceProcessStart { .. })
        {
            return false;
        }
        // A few bytes of an upload can put a deep stack into one more span.
        let before = self.span_bytes;
        for sample in spans {
            if self.span_bytes > self.limits.decompressed_bytes {
                if !self.warnings.iter().any(|warning| warning == SpanSample::TOO_MANY) {
                    self.warnings.push(SpanSample::TOO_MANY.to_owned());
                }
                return false;
            }
            self.span_bytes += SPAN_BYTES + 2 * stacks.ancestry(sample.stack).count();
        }
        self.bytes += self.span_bytes - before;
        true
    }

    /// Each profile gets a copy of the request's labels.
    fn count_labels(&mut self, entry: &Entry) -> Result<(), FormatError> {
        let pair = |(name, value): (&String, &String)| 2 * size_of::<String>() + name.len() + value.len();
        let bytes: usize = entry.labels.iter().map(pair).sum();
        self.bytes += bytes;
        self.label_bytes += bytes;
        if self.label_bytes > self.limits.decompressed_bytes {
            return Err(FormatError::too_large(
                "the labels of all the profiles together are too large: send fewer",
            ));
        }
        Ok(())
    }

    fn check_names(&self, service: &str, entry: &Entry) -> Result<(), String> {
        let Limits { labels, label_bytes, .. } = self.limits;
        let ProfileType { name: type_name, unit } = &entry.profile_type;
        for (what, name) in [("service", service), ("type", type_name)] {
            if name.is_empty() || name.len() > label_bytes || name.contains('\0') {
                return Err(format!("a {what}'s name is 1 to {label_bytes} bytes of text, without U+0000"));
            }
        }
        if captured_service(service).is_some() && !self.is_of_capture {
            return Err(format!("{service:?} has the form of a capture's result: choose another name"));
        }
        if service == HOST_SERVICE
            && !matches!(&entry.stacks, Stacks::Lines { lines, .. } if lines.is_empty())
        {
            return Err(format!("{service:?} is kept for the counters of hosts: choose another name"));
        }
        if type_name == ProfileType::CPU_NAME && *unit != Unit::Nanoseconds {
            return Err(format!("the type cpu is in nanoseconds, not in {unit}"));
        }
        if entry.labels.len() > labels {
            return Err(format!(
                "a profile has at most {labels} labels, and this one has {}",
                entry.labels.len()
            ));
        }
        match entry
            .labels
            .iter()
            .find(|(name, value)| name.is_empty() || name.len().max(value.len()) > label_bytes)
        {
            Some((name, _)) if name.is_empty() => Err("a label has no name".to_owned()),
            Some((name, _)) => Err(format!(
                "the label {:?} is longer than {label_bytes} bytes",
                &name[..name.floor_char_boundary(60)]
            )),
            None => Ok(()),
        }
    }

    fn check_window(&self, window: Window) -> Result<(), IngestError> {
        let start = window.start.seconds();
        if !self.takes(window.start) {
            let fault = if start < self.oldest {
                format!("beyond retention, which reaches back to {}", rfc3339(self.oldest))
            } else {
                format!("more than ten minutes ahead of the server's clock, {}", rfc3339(self.now.seconds()))
            };
            return Err(IngestError::OutOfTime(format!("the profile starts at {}, {fault}", rfc3339(start))));
        }
        if window.end < window.start || window.end.seconds() > start + MAX_WINDOW {
            let (start, end) = (rfc3339(start), rfc3339(window.end.seconds()));
            return Err(IngestError::Invalid(format!(
                "a window runs forward for at most a year, not from {start} to {end}"
            )));
        }
        Ok(())
    }
}

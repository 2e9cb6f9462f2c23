//! Scraped profiles, as sections of a window's upload.

use std::sync::Arc;
use std::time::Duration;

use flamekeep_profile::upload::SectionHead;
use flamekeep_profile::{Amount, Limits, UnixMillis, VERSION_LABEL, Window};

use super::versions::Versions;
use crate::host::clock;
use crate::sources::scrape::ScrapedOf;

pub(super) struct ScrapedSection {
    pub head: SectionHead,
    pub frames: Arc<[String]>,
    /// Indices into `frames`, root first.
    pub stacks: Vec<(Box<[u32]>, Amount)>,
}

pub(super) fn sections(answers: Vec<ScrapedOf>, versions: &Versions) -> Vec<ScrapedSection> {
    // All of an upload is timed by the clock as it is set now.
    let boot = clock::wall().0 - clock::since_boot().as_millis() as i64;
    let wall = |since_boot: Duration| UnixMillis(boot + since_boot.as_millis() as i64);
    let mut sections = Vec::new();
    for ScrapedOf { identity, labels, scraped } in answers {
        let mut of_target = identity.labels.clone();
        of_target.extend(labels);
        if !of_target.contains_key(VERSION_LABEL) {
            of_target.extend(versions.of(&identity).map(|version| (VERSION_LABEL.to_owned(), version)));
        }
        of_target.retain(|_, value| !value.is_empty());
        let room = Limits::default().labels.saturating_sub(of_target.len());
        for profile in scraped.profiles {
            let start = scraped.read_at.saturating_sub(profile.length);
            let head = SectionHead {
                service: identity.service.clone(),
                profile_type: profile.profile_type,
                window: Window { start: wall(start), end: wall(scraped.read_at) },
                labels: profile.labels.into_iter().take(room).chain(of_target.clone()).collect(),
                quality: profile.quality,
                counters: Default::default(),
            };
            sections.push(ScrapedSection { head, frames: scraped.frames.clone(), stacks: profile.stacks });
        }
    }
    // The types of one answer have the same stacks, so their order stays.
    sections.sort_by(|one, other| one.head.service.cmp(&other.head.service));
    sections
}

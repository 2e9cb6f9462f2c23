//! Reads the command line into plain [`Options`]. Nothing else knows of flags or their parser.

mod flags;
mod values;

use std::ffi::OsString;

use anyhow::{Result, ensure};
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{ArgMatches, CommandFactory, FromArgMatches};

use crate::captures::CaptureLimits;
use crate::options::Options;
use crate::sources::perf::Rate;
use crate::sources::scrape::ScrapeOptions;
use flags::{Action, Addresses, CaptureFlags, Cli, ScrapeFlags};

pub enum Task {
    Doctor,
    /// With the command to run, or no words.
    Profile(Vec<OsString>),
}

/// Exits over a mistake.
pub fn read() -> (Task, Options) {
    interpret(&Cli::command().get_matches())
        .unwrap_or_else(|error| Cli::command().error(ErrorKind::ValueValidation, error).exit())
}

fn interpret(matches: &ArgMatches) -> Result<(Task, Options)> {
    let Cli { action, mut flags, command } = Cli::from_arg_matches(matches)?;
    let is_from_variable = |id| matches.value_source(id) == Some(ValueSource::EnvVariable);
    if is_from_variable("label_texts") {
        flags.label_texts = values::split_labels(&flags.label_texts.concat());
    }
    // clap would take a variable that says no for a conflict too.
    ensure!(
        !(flags.upload_binaries && flags.output.is_some()),
        "--upload-binaries cannot be used with --output"
    );
    let CaptureFlags { max_captures, max_capture_frequency, max_capture_duration } = flags.captures;
    let ScrapeFlags { mut scrape, scrape_profiles, scrape_token, scrape_ca_file, scrape_only } = flags.scrape;
    scrape.retain(|url| !url.trim().is_empty());
    let has_target = !command.is_empty() || !flags.pids.is_empty() || flags.cgroup.is_some();
    ensure!(!(scrape_only && has_target), "--scrape-only cannot be used with a command, --pid or --cgroup");
    // All of the host would be sampled as the one service that is scraped.
    let only_scrapes = scrape_only || (!scrape.is_empty() && !has_target);
    // Whoever adds up a file's stacks expects them to be of one type.
    let wall_frequency = flags.wall_frequency.unwrap_or(if flags.output.is_some() { 0.0 } else { 1.0 });
    let options = Options {
        server: flags.server,
        token: flags.token,
        ca_file: flags.ca_file,
        output: flags.output,
        upload_binaries: flags.upload_binaries,
        pids: flags.pids,
        cgroup: flags.cgroup,
        service: flags.service,
        is_service_from_variable: is_from_variable("service"),
        labels: flags.label_texts.iter().map(|text| values::label(text)).collect::<Result<_>>()?,
        config: flags.config,
        host_root: flags.host_root,
        event: flags.event.0,
        rate: flags.period.map_or(Rate::Frequency(flags.frequency), Rate::Period),
        wall_frequency: Some(wall_frequency).filter(|&hertz| hertz > 0.0),
        keeps_addresses: flags.hot_addresses != Addresses::Off,
        wants_precise_addresses: flags.hot_addresses == Addresses::Precise,
        reads_runtimes: !flags.native_only,
        counters: flags.counters,
        interval: flags.interval,
        max_overhead: flags.max_overhead,
        ring_memory: flags.ring_memory,
        spool_dir: flags.spool_dir,
        spool_size: flags.spool_size,
        metrics_listen: flags.metrics_listen,
        captures: CaptureLimits { max_captures, max_capture_frequency, max_capture_duration },
        scrape: ScrapeOptions {
            urls: scrape,
            profiles: scrape_profiles,
            token: scrape_token,
            ca_file: scrape_ca_file,
        },
        only_scrapes,
    };
    let task = match action {
        Some(Action::Doctor) => Task::Doctor,
        None => Task::Profile(command),
    };
    Ok((task, options))
}

#[cfg(test)]
mod tests {
    use flamekeep_profile::Labels;

    use super::*;

    fn options(words: &str) -> Result<Options> {
        let words = ["flamekeep-collector"].into_iter().chain(words.split(' '));
        Ok(interpret(&Cli::command().try_get_matches_from(words)?)?.1)
    }

    #[test]
    fn a_flag_gives_one_label_with_any_value() {
        let wanted = Labels::from([("a".into(), "x,b=y".into()), ("c".into(), "=".into())]);
        assert_eq!(options("--label a=x,b=y --label c==").unwrap().labels, wanted);
        assert_eq!(options("doctor --label a=x,b=y --label c==").unwrap().labels, wanted);
    }

    #[test]
    fn sizes_take_fractions_and_events_their_other_names() {
        let read = options("--ring-memory 1.5GiB --spool-size 64m --event cs --counters cs,faults").unwrap();
        assert_eq!((read.ring_memory, read.spool_size), (3 << 29, 64_000_000));
        assert_eq!(read.event.unwrap().name, "context-switches");
        assert_eq!(read.counters, "context-switches,page-faults".parse().unwrap());
    }

    #[test]
    fn what_the_server_would_refuse_is_refused_at_the_start() {
        let long = "x".repeat(2049);
        for (words, cause) in [
            ("--service [host]", "kept for the counters"),
            ("--service shop@capture-0123456789ab", "kept for the results"),
            (&format!("--service {long}"), "1 to 2048 bytes"),
            (&format!("--label a={long}"), "at most 2048 bytes"),
            ("--label =x", "needs a name"),
            ("--upload-binaries --output out", "cannot be used with"),
            ("--scrape-only --pid 1", "cannot be used with"),
            ("--scrape-profiles heap,memory", "use heap, goroutine"),
            ("--wall-frequency nan", "from 0.01 to 1000"),
            ("--max-capture-duration 500ms", "from 1s to 1h"),
        ] {
            let error = options(words).err().expect(words).to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}

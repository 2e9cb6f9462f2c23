use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::{Args, value_parser};
use flamekeep_profile::Limits;

use super::network::NetworkFlags;
use super::notify_flags::NotifyFlags;
use super::symbol_flags::SymbolFlags;
use crate::clock::{Clock, DAY, HOUR};
use crate::http::TraceUrl;
use crate::price::CorePrice;
use crate::store::StoreOptions;
use crate::time_text::{parse_duration, parse_seconds, parse_time};

#[derive(Clone, Args)]
#[command(after_help = "Examples:
  flamekeep serve
  flamekeep serve --listen 0.0.0.0:4040 --tls-cert cert.pem --tls-key key.pem --database-url postgres://db/flamekeep")]
pub struct ServeFlags {
    /// Where the private Postgres keeps its data [default: ~/.local/share/flamekeep; for root, /var/lib/flamekeep]
    #[arg(long, env = "FLAMEKEEP_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// Use this Postgres instead of a private one.
    #[arg(long, env = "FLAMEKEEP_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    pub database_url: Option<String>,
    /// Export functions' cores and deployments' verdicts on /metrics, by the rules in this TOML file.
    #[arg(long, env = "FLAMEKEEP_RULES", value_name = "FILE")]
    pub rules: Option<PathBuf>,
    /// Link spans to a tracing system, by an address that holds {trace} or {span}. It may also
    /// hold {service}, and {from} and {to} in Unix milliseconds.
    #[arg(long, env = "FLAMEKEEP_TRACE_URL", value_name = "URL")]
    pub trace_url: Option<TraceUrl>,
    /// Show cores as money a month too, at this price for a core: 0.04 (dollars an hour), €0.04/hour or 29.50CHF/month.
    #[arg(long, env = "FLAMEKEEP_CORE_PRICE", value_name = "PRICE")]
    pub core_price: Option<CorePrice>,

    /// How long to keep 10-second detail. Retention is stored in the database [at first: 2d]
    #[arg(long, env = "FLAMEKEEP_RETENTION_10S", value_parser = retention, value_name = "DURATION", help_heading = "Retention")]
    retention_10s: Option<i64>,
    /// How long to keep 5-minute sums [at first: 14d]
    #[arg(long, env = "FLAMEKEEP_RETENTION_5M", value_parser = retention, value_name = "DURATION", help_heading = "Retention")]
    retention_5m: Option<i64>,
    /// How long to keep hourly sums [at first: 90d]
    #[arg(long, env = "FLAMEKEEP_RETENTION_1H", value_parser = retention, value_name = "DURATION", help_heading = "Retention")]
    retention_1h: Option<i64>,
    /// How long to keep daily sums [at first: 400d]
    #[arg(long, env = "FLAMEKEEP_RETENTION_1D", value_parser = retention, value_name = "DURATION", help_heading = "Retention")]
    retention_1d: Option<i64>,
    /// How long to keep the captures that this server is asked for.
    #[arg(long, env = "FLAMEKEEP_CAPTURE_RETENTION", default_value = "14d", value_parser = retention, value_name = "DURATION", help_heading = "Retention")]
    pub capture_retention: i64,
    /// Set the server's clock back to this time, to look into an old backup without retention deleting it.
    #[arg(long, env = "FLAMEKEEP_AS_OF", value_parser = past_time, value_name = "TIME", help_heading = "Retention")]
    as_of: Option<i64>,

    /// The labels that tell replicas apart. `default` stands for host, pod, container, instance and their
    /// OpenTelemetry spellings, so `default,replica` adds one.
    #[arg(
        long,
        env = "FLAMEKEEP_INSTANCE_LABELS",
        value_delimiter = ',',
        default_value = "default",
        value_name = "NAME,...",
        help_heading = "Limits"
    )]
    instance_labels: Vec<String>,
    /// Services, past which the profiles of a new one are refused.
    #[arg(long, env = "FLAMEKEEP_MAX_SERVICES", default_value_t = StoreOptions::default().max_services, value_name = "N", help_heading = "Limits")]
    max_services: usize,
    /// Collectors that have reported within an hour, past which a new one is not listed. Its profiles are still stored.
    #[arg(long, env = "FLAMEKEEP_MAX_COLLECTORS", default_value_t = StoreOptions::default().max_collectors, value_name = "N", help_heading = "Limits")]
    max_collectors: usize,
    /// Active series of one service, past which its most varied label is dropped.
    #[arg(long, env = "FLAMEKEEP_MAX_SERIES", default_value_t = StoreOptions::default().max_series, value_name = "N", help_heading = "Limits")]
    max_series: usize,
    /// The same for its sets of labels other than instance labels.
    #[arg(long, env = "FLAMEKEEP_MAX_COHORTS", default_value_t = StoreOptions::default().max_cohorts, value_name = "N", help_heading = "Limits")]
    max_cohorts: usize,
    /// Memory for dictionaries and series.
    #[arg(
        long,
        env = "FLAMEKEEP_CACHE_MEMORY",
        default_value_t = ByteSize(StoreOptions::default().cache_bytes as u64),
        value_name = "SIZE",
        help_heading = "Limits"
    )]
    cache_memory: ByteSize,
    /// Memory for uploads that wait. One body may take half of it.
    #[arg(
        long,
        env = "FLAMEKEEP_UPLOAD_MEMORY",
        default_value = "128MiB",
        value_name = "SIZE",
        help_heading = "Limits"
    )]
    pub upload_memory: ByteSize,
    /// The largest upload, once decompressed. Reading one can take several times as much memory.
    #[arg(
        long,
        env = "FLAMEKEEP_MAX_PROFILE_SIZE",
        default_value_t = ByteSize(Limits::default().decompressed_bytes as u64),
        value_name = "SIZE",
        help_heading = "Limits"
    )]
    pub max_profile_size: ByteSize,
    /// How many uploads are decompressed and read at once [default: the cores, up to 4]
    #[arg(long, env = "FLAMEKEEP_UPLOAD_READERS", value_parser = value_parser!(u32).range(1..=1000), value_name = "N", help_heading = "Limits")]
    upload_readers: Option<u32>,
    /// Memory for all running queries.
    #[arg(
        long,
        env = "FLAMEKEEP_QUERY_MEMORY",
        default_value = "512MiB",
        value_name = "SIZE",
        help_heading = "Limits"
    )]
    pub query_memory: ByteSize,
    /// Memory for large answers that are on their way to clients.
    #[arg(
        long,
        env = "FLAMEKEEP_DOWNLOAD_MEMORY",
        default_value = "256MiB",
        value_name = "SIZE",
        help_heading = "Limits"
    )]
    pub download_memory: ByteSize,
    /// How many queries run at once.
    #[arg(long, env = "FLAMEKEEP_MAX_QUERIES", default_value_t = 4, value_parser = value_parser!(u32).range(1..=1000), value_name = "N", help_heading = "Limits")]
    pub max_queries: u32,
    /// How long one query may run.
    #[arg(long, env = "FLAMEKEEP_QUERY_TIMEOUT", default_value = "60s", value_parser = timeout, value_name = "DURATION", help_heading = "Limits")]
    pub query_timeout: Duration,
    /// How many services commit uploads at once.
    #[arg(
        long,
        env = "FLAMEKEEP_WRITE_CONNECTIONS",
        default_value_t = StoreOptions::default().write_connections,
        value_parser = value_parser!(u32).range(1..=1000),
        value_name = "N",
        help_heading = "Limits"
    )]
    write_connections: u32,

    #[command(flatten)]
    pub network: NetworkFlags,
    #[command(flatten)]
    pub symbols: SymbolFlags,
    #[command(flatten)]
    pub notify: NotifyFlags,
}

impl ServeFlags {
    /// Not every core by default, since the worst case in memory grows with it.
    pub fn upload_readers(&self) -> usize {
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        self.upload_readers.map_or(cores.min(4), |readers| readers as usize)
    }

    pub fn clock(&self) -> Clock {
        let clock = Clock::default();
        clock.advance(self.as_of.map_or(0, |time| time - clock.now()));
        clock
    }

    pub fn store_options(&self) -> StoreOptions {
        StoreOptions {
            retention: [self.retention_10s, self.retention_5m, self.retention_1h, self.retention_1d],
            instance_labels: with_defaults_spelt_out(&self.instance_labels),
            max_services: self.max_services,
            max_collectors: self.max_collectors,
            max_series: self.max_series,
            max_cohorts: self.max_cohorts,
            cache_bytes: self.cache_memory.0 as usize,
            query_timeout: self.query_timeout,
            // A comparison reads both of its sides at once.
            query_connections: self.max_queries + self.max_queries.div_ceil(2),
            write_connections: self.write_connections,
            ..StoreOptions::default()
        }
    }
}

fn with_defaults_spelt_out(names: &[String]) -> Vec<String> {
    let spell = |name: &String| match name.trim() {
        "default" => StoreOptions::default().instance_labels,
        name => vec![name.to_owned()],
    };
    names.iter().flat_map(spell).collect()
}

pub(super) fn retention(text: &str) -> Result<i64, String> {
    let seconds = Some(parse_seconds(text)?).filter(|seconds| (HOUR..=3660 * DAY).contains(seconds));
    seconds.ok_or_else(|| "retention is from 1h to 3660d".to_owned())
}

fn past_time(text: &str) -> Result<i64, String> {
    let now = Clock::default().now_millis();
    let time = Some(parse_time(text, now)?).filter(|&time| time <= now);
    time.map(|time| time.seconds())
        .ok_or_else(|| "it lies ahead, and retention would delete too much".to_owned())
}

pub(super) fn timeout(text: &str) -> Result<Duration, String> {
    let seconds = Some(i64::from(parse_duration(text)?)).filter(|seconds| (1..=HOUR).contains(seconds));
    seconds.map(|seconds| Duration::from_secs(seconds as u64)).ok_or_else(|| "it is from 1s to 1h".to_owned())
}

#[cfg(test)]
mod tests {
    use clap::{Command, FromArgMatches};
    use flamekeep_profile::INSTANCE_LABELS;

    use super::*;

    #[test]
    fn instance_labels_can_be_added_to_the_default_ones() {
        let labels = |flags: &[&str]| {
            let matches =
                ServeFlags::augment_args(Command::new("serve").no_binary_name(true)).get_matches_from(flags);
            ServeFlags::from_arg_matches(&matches).unwrap().store_options().instance_labels
        };
        assert_eq!(labels(&[]), INSTANCE_LABELS);
        assert_eq!(
            labels(&["--instance-labels", "default, replica"]),
            [INSTANCE_LABELS, &["replica"]].concat()
        );
        assert_eq!(labels(&["--instance-labels", "replica"]), ["replica"]);
    }
}

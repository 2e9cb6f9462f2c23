//! The flags that say which profiles a command is about.

use super::client::Query;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct Selection {
    /// The profile type [default: cpu]
    #[arg(long = "type", short = 't', env = "FLAMEKEEP_TYPE", value_name = "TYPE")]
    type_name: Option<String>,
    /// Label matchers, such as 'region="eu",host=~"web-.*"'
    #[arg(long = "match", short = 'm', env = "FLAMEKEEP_MATCH", value_name = "MATCHERS")]
    matchers: Option<String>,
    /// The start: now-2h, RFC 3339 or Unix seconds
    #[arg(long, env = "FLAMEKEEP_FROM", value_name = "TIME")]
    from: Option<String>,
    /// The end [default: now]
    #[arg(long, env = "FLAMEKEEP_TO", value_name = "TIME")]
    to: Option<String>,
}

impl Selection {
    /// As for the server, an empty one is left out.
    pub fn type_name(&self) -> Option<&str> {
        self.type_name.as_deref().filter(|name| !name.is_empty())
    }

    pub fn query(&self) -> Query {
        Query::default()
            .with_each("type", &self.type_name)
            .with_each("match", &self.matchers)
            .with_each("from", &self.from)
            .with_each("to", &self.to)
    }
}

/// With none of these, the newest deployment is set against the one before.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Sides")]
pub struct Sides {
    /// The version to compare against [default: the one before the target]
    #[arg(long, env = "FLAMEKEEP_BASE_VERSION", value_name = "VERSION")]
    base_version: Option<String>,
    /// The version to judge [default: the newest]
    #[arg(long, env = "FLAMEKEEP_TARGET_VERSION", value_name = "VERSION")]
    target_version: Option<String>,
    /// Label matchers for the base, such as 'track="stable"'
    #[arg(long, env = "FLAMEKEEP_BASE", value_name = "MATCHERS")]
    base: Option<String>,
    /// Label matchers for the target, such as 'track="canary"'
    #[arg(long, env = "FLAMEKEEP_TARGET", value_name = "MATCHERS")]
    target: Option<String>,
    /// The base's start, instead of --from
    #[arg(long, env = "FLAMEKEEP_BASE_FROM", value_name = "TIME")]
    base_from: Option<String>,
    /// The base's end, instead of --to
    #[arg(long, env = "FLAMEKEEP_BASE_TO", value_name = "TIME")]
    base_to: Option<String>,
    /// The target's start, instead of --from
    #[arg(long, env = "FLAMEKEEP_TARGET_FROM", value_name = "TIME")]
    target_from: Option<String>,
    /// The target's end, instead of --to
    #[arg(long, env = "FLAMEKEEP_TARGET_TO", value_name = "TIME")]
    target_to: Option<String>,
    /// Requests that the base served, to tell traffic from a slowdown of everything
    #[arg(long, env = "FLAMEKEEP_BASE_REQUESTS", value_name = "COUNT", requires = "target_requests")]
    base_requests: Option<f64>,
    /// Requests that the target served
    #[arg(long, env = "FLAMEKEEP_TARGET_REQUESTS", value_name = "COUNT", requires = "base_requests")]
    target_requests: Option<f64>,
    /// Say `equal` if an instance got the same work each second, or `runs` if each value of the label `run` did the same work
    #[arg(long, env = "FLAMEKEEP_LOAD", value_parser = ["estimate", "equal", "runs"], conflicts_with = "base_requests")]
    load: Option<String>,
}

impl Sides {
    pub fn add_to(&self, query: Query) -> Query {
        query
            .with_each("base_version", &self.base_version)
            .with_each("target_version", &self.target_version)
            .with_each("base", &self.base)
            .with_each("target", &self.target)
            .with_each("base_from", &self.base_from)
            .with_each("base_to", &self.base_to)
            .with_each("target_from", &self.target_from)
            .with_each("target_to", &self.target_to)
            .with_each("base_requests", self.base_requests)
            .with_each("target_requests", self.target_requests)
            .with_each("load", &self.load)
    }
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Shape")]
pub struct Shape {
    /// Give an inlined call a frame, or fold it into its caller [default: show]
    #[arg(long, env = "FLAMEKEEP_INLINED", value_parser = ["show", "fold"])]
    inlined: Option<String>,
    /// What one frame stands for
    #[arg(long, env = "FLAMEKEEP_GROUP", value_parser = ["function", "module", "package", "process"])]
    group: Option<String>,
    /// Start every stack at this function
    #[arg(long, env = "FLAMEKEEP_FUNCTION", value_name = "NAME")]
    function: Option<String>,
    /// Put the leaves at the root, to see who calls them
    #[arg(long, env = "FLAMEKEEP_INVERT")]
    invert: bool,
    /// Show a function that calls itself as one frame
    #[arg(long, env = "FLAMEKEEP_COLLAPSE_RECURSION")]
    collapse_recursion: bool,
    /// Keep the stacks that begin with this path, such as 'main;serve'
    #[arg(long, env = "FLAMEKEEP_FOCUS", value_name = "PATH")]
    focus: Option<String>,
}

impl Shape {
    pub fn add_to(&self, query: Query) -> Query {
        query
            .with_each("inlined", &self.inlined)
            .with_each("group", &self.group)
            .with_each("function", &self.function)
            .with_each("invert", self.invert.then_some(true))
            .with_each("collapse_recursion", self.collapse_recursion.then_some(true))
            .with_each("focus", &self.focus)
    }
}

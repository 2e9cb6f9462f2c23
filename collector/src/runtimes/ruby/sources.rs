//! From a file's path to its package, and to a path without the folder in which it happens to be installed.

use std::ops::Range;
use std::path::Path;

use foldhash::HashMap;

use crate::host::procfs;
use crate::runtimes::reader::Process;

pub const STANDARD: &str = "ruby";
const APPLICATION: &str = "app";
/// An application's top folder has one of these.
const TOP_FILES: [&str; 3] = ["Gemfile", "gems.rb", "config.ru"];
/// How far above a file that may be.
const MOST_FOLDERS: usize = 12;
const ENTRY_BYTES: usize = 128;

#[derive(Default)]
pub struct Sources {
    files: HashMap<String, (String, String)>,
    /// The package of each mapping of code. Ruby never unloads an extension.
    libraries: Vec<(Range<u64>, String)>,
    pub bytes: usize,
}

impl Sources {
    /// Its package and its shorter path.
    pub fn of_file(&mut self, process: &Process, path: String) -> (&str, &str) {
        let (package, file) = self.files.entry(path).or_insert_with_key(|path| {
            self.bytes += ENTRY_BYTES + 2 * path.len();
            let has = |file: &Path| process.root.as_ref().is_some_and(|root| root.find(file).is_some());
            split(path, |folder| TOP_FILES.iter().any(|name| has(&folder.join(name))))
        });
        (package, file)
    }

    pub fn package_at(&mut self, process: &Process, address: u64) -> Option<&str> {
        if !self.libraries.iter().any(|(code, _)| code.contains(&address)) {
            // An address that no mapping has must not cost a read of the list at each frame.
            process.memory.array::<1>(address)?;
            let package = |path: &Path| split(&path.to_string_lossy(), |_| false).0;
            let code = procfs::maps(process.pid)?
                .into_iter()
                .filter(|(line, it)| it.is_code || line.range.contains(&address));
            self.libraries = code.map(|(line, _)| (line.range, package(line.name.path.as_ref()))).collect();
        }
        self.libraries.iter().find(|(code, _)| code.contains(&address)).map(|(_, package)| &**package)
    }
}

fn split(path: &str, is_top: impl Fn(&Path) -> bool) -> (String, String) {
    // Such as `<internal:kernel>`. RubyGems hides a file from warnings by putting its path there.
    let path = match path.strip_prefix("<internal:").and_then(|rest| rest.strip_suffix('>')) {
        Some(path) if path.starts_with('/') => path,
        Some(_) => return (STANDARD.into(), path.into()),
        None => path,
    };
    // From 3.3 on, it goes on to say where.
    if path.starts_with("(eval") {
        return (APPLICATION.into(), "(eval)".into());
    }
    let parts = Vec::from_iter(path.split('/'));
    let (package, file) = in_gem(&parts)
        .or_else(|| in_library(&parts))
        .unwrap_or_else(|| (APPLICATION, in_application(path, &parts, is_top)));
    (package.into(), file.join("/"))
}

type Parts<'a> = &'a [&'a str];

/// `gems/rack-3.0.8/lib/rack.rb`, or `extensions/x86_64-linux/3.1.0/json-2.6.1/json/parser.so`.
fn in_gem(parts: Parts<'_>) -> Option<(&str, Parts<'_>)> {
    (1..parts.len() - 1).rev().find_map(|at| {
        matches!(parts[..at], [.., "gems"] | [.., "extensions", _, _]).then_some(())?;
        let file = &parts[at + 1..];
        Some((gem_name(parts[at])?, file.strip_prefix(&["lib"]).unwrap_or(file)))
    })
}

/// After the name comes a version and perhaps a platform, or the start of a commit's hash.
fn gem_name(folder: &str) -> Option<&str> {
    let is_hash = |text: &str| text.len() == 12 && text.chars().all(|it| it.is_ascii_hexdigit());
    let mut dashes = folder.match_indices('-').map(|(at, _)| (&folder[..at], &folder[at + 1..]));
    dashes
        .find(|(_, rest)| is_version(rest.split('-').next().unwrap_or(rest)) || is_hash(rest))
        .map(|it| it.0)
}

fn is_version(text: &str) -> bool {
    text.split_once('.').is_some_and(|(major, _)| major.parse::<u32>().is_ok())
}

/// `lib/ruby/3.1.0/set.rb`, `share/ruby/set.rb`, or `lib/ruby/vendor_ruby/rack.rb`.
fn in_library(parts: Parts<'_>) -> Option<(&str, Parts<'_>)> {
    let is_platform = |folder: &str| folder.contains("-linux");
    let start = (2..parts.len()).rev().find(|&at| match parts[..=at] {
        [.., "ruby", "vendor_ruby" | "site_ruby"]
        | ["", "usr", "share" | "lib64", "ruby" | "rubygems", _] => true,
        [.., above, "ruby", version] => {
            is_version(version) && (above.starts_with("lib") || is_platform(above))
        }
        _ => false,
    })?;
    let is_added = matches!(parts[start], "vendor_ruby" | "site_ruby");
    let mut file = &parts[start + usize::from(is_added)..];
    while let [folder, rest @ ..] = file
        && !rest.is_empty()
        && (is_version(folder) || is_platform(folder))
    {
        file = rest;
    }
    let top = file.first()?.split('.').next()?;
    Some((if is_added && top != "rubygems" { top } else { STANDARD }, file))
}

fn in_application<'a>(path: &str, parts: Parts<'a>, is_top: impl Fn(&Path) -> bool) -> Parts<'a> {
    let mut folders = Path::new(path).ancestors().skip(1).take(MOST_FOLDERS);
    let below_top = folders.position(|folder| folder.is_absolute() && is_top(folder));
    // Not `/var/lib`, or the like.
    let from_lib = || parts.iter().skip(3).rev().position(|&folder| folder == "lib");
    &parts[parts.len().saturating_sub(1 + below_top.or_else(from_lib).unwrap_or(0))..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_named_the_same_wherever_it_is_installed() {
        for (path, package, file) in [
            ("/usr/local/bundle/gems/rack-3.0.8/lib/rack/utils.rb", "rack", "rack/utils.rb"),
            ("/u/.rvm/gems/ruby-3.1.2/gems/http-2-1.0.0/lib/http/2.rb", "http-2", "http/2.rb"),
            ("/v/ruby/3.3.0/gems/nokogiri-1.15.0-x86_64-linux/lib/nokogiri.rb", "nokogiri", "nokogiri.rb"),
            ("/v/bundler/gems/rails-0123abcdef45/railties/lib/rails.rb", "rails", "railties/lib/rails.rb"),
            ("/v/extensions/x86_64-linux/3.1.0/oj-3.16.1/oj/oj.so", "oj", "oj/oj.so"),
            ("/usr/lib/ruby/3.1.0/rdoc/markup.rb", "ruby", "rdoc/markup.rb"),
            ("/opt/ruby-3.4.1/lib/ruby/3.4.0/x86_64-linux/rbconfig.rb", "ruby", "rbconfig.rb"),
            ("/usr/lib/x86_64-linux-gnu/ruby/3.1.0/zlib.so", "ruby", "zlib.so"),
            ("/usr/share/ruby/set.rb", "ruby", "set.rb"),
            ("/usr/lib/ruby/vendor_ruby/sinatra/base.rb", "sinatra", "sinatra/base.rb"),
            ("<internal:/usr/lib/ruby/vendor_ruby/rubygems/require.rb>", "ruby", "rubygems/require.rb"),
            ("<internal:kernel>", "ruby", "<internal:kernel>"),
            ("/srv/releases/20270101/app/models/cart.rb", "app", "app/models/cart.rb"),
            ("/opt/tool-1.2/lib/tool/cli.rb", "app", "lib/tool/cli.rb"),
            ("/var/lib/builds/42/job.rb", "app", "job.rb"),
            ("(eval at /home/u/job.rb:3)", "app", "(eval)"),
            ("-e", "app", "-e"),
        ] {
            assert_eq!(split(path, |folder| folder.ends_with("20270101")), (package.into(), file.into()));
        }
    }
}

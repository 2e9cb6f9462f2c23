//! JavaScript functions, named as the collector names Node's, as far as a file says enough for that.

use std::path::Path;

use crate::script::{APPLICATION, Origin};
use crate::{Frame, FrameKind, SourceLine};

/// Lines and columns count from 1, and are 0 where unknown.
pub(super) fn function(name: &str, url: &str, line: u32, column: u32) -> Frame {
    let Origin { package, file, module } = origin_of(url);
    let name = match name {
        "" if (line, column) == (1, 1) => format!("{module}.<module>"),
        "" => format!("{module}.<anonymous:{line}>"),
        _ if name.starts_with(char::is_uppercase) && name.contains('.') => name.to_owned(),
        // Of what it was assigned to, such as `exports.parse`, only the end is its own.
        _ => format!("{module}.{}", name.rsplit('.').next().unwrap_or(name)),
    };
    let source = SourceLine { file: file.into(), start_line: line, ..SourceLine::default() };
    Frame { source: Some(source), ..Frame::new(FrameKind::Function, name, package) }
}

/// Whether a source file is JavaScript. The Firefox Profiler has one flag for all languages with a runtime.
pub(super) fn is_script(url: &str) -> bool {
    url.contains("://")
        || url.starts_with("node:")
        || [".js", ".mjs", ".cjs", ".ts"].iter().any(|it| url.ends_with(it))
}

/// A page's script is in the package that its host names.
fn origin_of(url: &str) -> Origin {
    if let Some((_, place)) =
        url.split_once("://").filter(|&(scheme, _)| scheme != "file" && !scheme.contains(':'))
    {
        let (host, path) = place.split_once('/').unwrap_or((place, ""));
        let path = path.split(['?', '#']).next().unwrap_or(path);
        let page = if path.is_empty() || path.ends_with('/') { "index" } else { "" };
        let package = if host.is_empty() { APPLICATION } else { host };
        return Origin::of(&format!("file:///{path}{page}"), |folder| {
            (folder == Path::new("/")).then(|| package.into())
        });
    }
    match url.split_once(":\\") {
        Some((drive, path)) if drive.len() == 1 => {
            Origin::of(&format!("/{}", path.replace('\\', "/")), |_| None)
        }
        _ => Origin::of(url, |_| None),
    }
}

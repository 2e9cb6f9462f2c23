//! From a source file's path to its package, without the folder in which it happens to be installed.

use std::path::Path;

/// A folder that holds one of these is the top of a project.
pub const PROJECT_FILES: [&str; 2] = ["composer.json", "wp-load.php"];
/// What follows one of these is the same wherever it is installed.
const LIBRARIES: [&str; 4] = ["/share/php/", "/share/pear/", "/lib/php/", ".phar/"];
const EVAL: &str = " : eval()'d code";
/// How far above a file its project may start.
const MOST_FOLDERS: usize = 16;

pub struct SourceFile {
    /// Such as `vendor/twig/twig/src/Template.php`.
    pub path: String,
    /// The Composer package or WordPress plugin.
    pub package: Option<String>,
}

impl SourceFile {
    pub fn of(path: &str, is_project: impl Fn(&Path) -> bool) -> Self {
        // `/srv/a.php(12) : eval()'d code`
        if let Some((caller, _)) = path.split_once(EVAL).and_then(|(call, _)| call.rsplit_once('(')) {
            let caller = Self::of(caller, is_project);
            return Self { path: caller.path + EVAL, ..caller };
        }
        Self::in_package(path).unwrap_or_else(|| {
            let in_library = LIBRARIES.iter().find_map(|library| Some(path.rsplit_once(library)?.1));
            Self {
                path: in_library.unwrap_or_else(|| in_project(path, is_project)).to_owned(),
                package: None,
            }
        })
    }

    fn in_package(path: &str) -> Option<Self> {
        let parts = Vec::from_iter(path.split('/'));
        (0..parts.len()).rev().find_map(|start| {
            let package = match parts[start..] {
                ["vendor", vendor, name, _, ..] => format!("{vendor}/{name}"),
                ["vendor", "composer", _] => "composer".to_owned(),
                ["wp-content", "plugins" | "themes", name, _, ..] => name.to_owned(),
                _ => return None,
            };
            Some(Self { path: parts[start..].join("/"), package: Some(package) })
        })
    }

    /// For code that has no namespace.
    pub fn top_folder(&self) -> &str {
        self.path.split_once('/').map_or("main", |(folder, _)| folder)
    }
}

/// Without a project, only the file's own name is sure to stay.
fn in_project(path: &str, is_project: impl Fn(&Path) -> bool) -> &str {
    let path = Path::new(path);
    let mut folders = path.ancestors().skip(1).take(MOST_FOLDERS).filter(|folder| folder.is_absolute());
    let top = folders.find(|folder| is_project(folder)).or(path.parent());
    top.and_then(|top| path.strip_prefix(top).ok()).unwrap_or(path).to_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_named_the_same_wherever_it_is_installed() {
        for (path, short, package) in [
            ("/srv/v7/vendor/twig/twig/src/Node.php", "vendor/twig/twig/src/Node.php", "twig/twig"),
            ("/srv/v7/vendor/a/b/vendor/c/d/e.php", "vendor/c/d/e.php", "c/d"),
            ("/srv/v7/vendor/composer/ClassLoader.php", "vendor/composer/ClassLoader.php", "composer"),
            ("/srv/v7/vendor/autoload.php", "vendor/autoload.php", "vendor"),
            ("/srv/v7/src/Cart.php", "src/Cart.php", "src"),
            (
                "/srv/v7/src/Cart.php(12) : eval()'d code(1) : eval()'d code",
                "src/Cart.php : eval()'d code",
                "src",
            ),
            ("/www/wp-content/plugins/seo/a.php", "wp-content/plugins/seo/a.php", "seo"),
            ("/usr/share/php/Twig/Node.php", "Twig/Node.php", "Twig"),
            ("phar:///opt/tool-1.2.phar/src/Run.php", "src/Run.php", "src"),
            ("/srv/20270101/job.php", "job.php", "main"),
            ("Command line code", "Command line code", "main"),
        ] {
            let file = SourceFile::of(path, |folder| folder.ends_with("v7"));
            assert_eq!((&*file.path, file.package.as_deref().unwrap_or(file.top_folder())), (short, package));
        }
    }
}

//! From a source file's path to its module, without the folder in which it happens to be installed.

use std::path::Path;

/// How far above a file its package may start.
const MOST_FOLDERS: usize = 12;

pub struct Module {
    /// Such as `django.db.models`.
    pub name: String,
    /// Such as `django/db/models/__init__.py`.
    pub file: String,
}

impl Module {
    /// `is_package` says whether a folder has an `__init__.py`.
    pub fn of(path: &str, is_package: impl Fn(&Path) -> bool) -> Self {
        if let Some(name) = path.strip_prefix("<frozen ").and_then(|rest| rest.strip_suffix('>')) {
            return Self { name: name.to_owned(), file: name.replace('.', "/") + ".py" };
        }
        if path.starts_with('<') {
            return Self { name: path.to_owned(), file: path.to_owned() };
        }
        let file = below_library(path).unwrap_or_else(|| below_top_package(path, is_package));
        let name = file.strip_suffix(".py").unwrap_or(file);
        Self { name: name.strip_suffix("/__init__").unwrap_or(name).replace('/', "."), file: file.to_owned() }
    }

    pub fn package(&self) -> &str {
        if self.name.starts_with('<') { &self.name } else { self.name.split('.').next().unwrap_or_default() }
    }
}

fn below_library(path: &str) -> Option<&str> {
    let is_library = |folder: &str| {
        let (above, name) = folder.rsplit_once('/').unwrap_or(("", folder));
        matches!(name, "site-packages" | "dist-packages")
            || [".zip", ".egg", ".whl", ".pyz"].iter().any(|archive| name.ends_with(archive))
            || name.starts_with("python3.") && (above.ends_with("/lib") || above.ends_with("/lib64"))
    };
    path.rmatch_indices('/').find(|&(at, _)| is_library(&path[..at])).map(|(at, _)| &path[at + 1..])
}

/// A folder within a package needs no `__init__.py` of its own.
fn below_top_package(path: &str, is_package: impl Fn(&Path) -> bool) -> &str {
    let could_be_imported = |folder: &&Path| {
        let name = folder.file_name().and_then(|name| name.to_str()).unwrap_or("0");
        !name.starts_with(|it: char| it.is_ascii_digit())
            && name.chars().all(|it| it.is_alphanumeric() || it == '_')
    };
    let folders = Path::new(path).ancestors().skip(1).take(MOST_FOLDERS).take_while(could_be_imported);
    let top = folders.filter(|folder| is_package(folder)).last().unwrap_or(Path::new(path));
    let below = top.parent().and_then(|above| Path::new(path).strip_prefix(above).ok()?.to_str());
    below.unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_is_named_the_same_wherever_it_is_installed() {
        for (path, name, package, file) in [
            ("/v/lib/python3.12/site-packages/flask/app.py", "flask.app", "flask", "flask/app.py"),
            ("/usr/lib/python3/dist-packages/yaml/__init__.py", "yaml", "yaml", "yaml/__init__.py"),
            ("/usr/lib64/python3.9/json/decoder.py", "json.decoder", "json", "json/decoder.py"),
            ("/opt/tool.pyz/tool/cli.py", "tool.cli", "tool", "tool/cli.py"),
            ("/srv/release-7/shop/jobs/mail.py", "shop.jobs.mail", "shop", "shop/jobs/mail.py"),
            ("/srv/20270101/main.py", "main", "main", "main.py"),
            ("./tool", "tool", "tool", "tool"),
            ("<frozen importlib._bootstrap>", "importlib._bootstrap", "importlib", "importlib/_bootstrap.py"),
            ("<string>", "<string>", "<string>", "<string>"),
        ] {
            // A stray `__init__.py` in a release's own folder must not bring that folder's name in.
            let packages = ["shop", "release-7", "20270101"];
            let module = Module::of(path, |folder| packages.iter().any(|it| folder.ends_with(it)));
            assert_eq!((&*module.name, module.package(), &*module.file), (name, package, file));
        }
    }
}

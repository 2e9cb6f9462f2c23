//! Finds the source files that a binary names, and only under the folders that the user has given.

use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub struct SourceRoot {
    /// Where the compiler saw the folder, if that was elsewhere.
    built_in: Option<PathBuf>,
    /// Absolute, and without links.
    folder: PathBuf,
}

impl SourceRoot {
    /// `DIR`, or `BUILT_IN=DIR`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (built_in, folder) = match text.split_once('=').filter(|_| !Path::new(text).is_dir()) {
            Some((built_in, folder)) => (Some(built_in.trim_start_matches("./").into()), folder),
            None => (None, text),
        };
        let found = std::fs::canonicalize(folder).ok().filter(|found| found.is_dir());
        Ok(Self { built_in, folder: found.ok_or_else(|| format!("{folder} is no folder"))? })
    }

    /// A relative path is taken from the folder.
    pub fn find(&self, named: &str) -> Option<PathBuf> {
        let named = Path::new(named);
        let inside =
            self.built_in.as_ref().map_or(Some(named), |built_in| named.strip_prefix(built_in).ok())?;
        let found = self.folder.join(inside).canonicalize().ok()?;
        (found.starts_with(&self.folder) && found.is_file()).then_some(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_outside_the_folder_is_found() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        let (folder, secret) = (top.join("src"), top.join("secret"));
        std::fs::create_dir(&folder).unwrap();
        std::fs::write(&secret, "").unwrap();
        std::fs::write(folder.join("a.c"), "").unwrap();
        std::os::unix::fs::symlink(&secret, folder.join("link.c")).unwrap();

        let plain = SourceRoot::parse(folder.to_str().unwrap()).unwrap();
        let moved = SourceRoot::parse(&format!("/build={}", folder.display())).unwrap();
        let found = Some(folder.join("a.c"));
        assert_eq!(plain.find("a.c"), found);
        assert_eq!(plain.find(folder.join("a.c").to_str().unwrap()), found);
        assert_eq!(moved.find("/build/a.c"), found);
        for named in
            [secret.to_str().unwrap(), "../secret", "link.c", "/build/../secret", "/build/link.c", "/a.c"]
        {
            assert_eq!((plain.find(named), moved.find(named)), (None, None), "{named}");
        }
    }
}

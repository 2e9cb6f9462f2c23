//! Builds the web page, to be embedded in the binary.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

const WEB_INPUTS: [&str; 6] =
    ["index.html", "src", "vite.config.ts", "tsconfig.json", "package.json", "package-lock.json"];

fn main() -> ExitCode {
    // Queries are checked against `.sqlx/`, whatever DATABASE_URL happens to name.
    println!("cargo::rerun-if-env-changed=SQLX_OFFLINE");
    if env::var_os("SQLX_OFFLINE").is_none() {
        println!("cargo::rustc-env=SQLX_OFFLINE=true");
    }
    println!("cargo::rerun-if-changed=../migrations");
    println!("cargo::rerun-if-env-changed=FLAMEKEEP_WEB_DIST");
    let prebuilt = env::var_os("FLAMEKEEP_WEB_DIST").map(PathBuf::from);
    match prebuilt
        .inspect(|dist| println!("cargo::rerun-if-changed={}", dist.display()))
        .map_or_else(build_web, Ok)
    {
        Ok(dist) => println!("cargo::rustc-env=FLAMEKEEP_PAGE_DIR={}", dist.display()),
        Err(error) => {
            eprintln!("cannot build the web page: {error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

/// Works on a copy, since a build script may write only under `OUT_DIR`.
fn build_web() -> Result<PathBuf, Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let (web, dist) = (out.join("web"), out.join("dist"));
    let installed_lock = out.join("installed-lock.json");
    if web.join("src").exists() {
        fs::remove_dir_all(web.join("src"))?;
    }
    fs::create_dir_all(&web)?;
    for input in WEB_INPUTS {
        println!("cargo::rerun-if-changed=../web/{input}");
        copy(&Path::new("../web").join(input), &web.join(input))?;
    }
    let lock = fs::read(web.join("package-lock.json"))?;
    if fs::read(&installed_lock).ok().as_ref() != Some(&lock) {
        npm(&web, &["ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund"])?;
        fs::write(&installed_lock, lock)?;
    }
    npm(&web, &["run", "build", "--", "--emptyOutDir", "--outDir", &dist.to_string_lossy()])?;
    Ok(dist)
}

fn copy(from: &Path, to: &Path) -> std::io::Result<()> {
    if !from.is_dir() {
        return fs::write(to, fs::read(from)?);
    }
    fs::create_dir_all(to)?;
    fs::read_dir(from)?
        .try_for_each(|entry| entry.and_then(|entry| copy(&entry.path(), &to.join(entry.file_name()))))
}

fn npm(folder: &Path, arguments: &[&str]) -> Result<(), String> {
    const NEEDS: &str = "It needs Node.js 20.19 or later with npm, which `make setup` installs";
    match Command::new("npm").args(arguments).current_dir(folder).stdout(std::io::stderr()).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("`npm {}` ended with {status}. {NEEDS}", arguments.join(" "))),
        Err(error) => Err(format!("npm does not start ({error}). {NEEDS}")),
    }
}

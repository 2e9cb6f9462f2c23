//! The package that a function belongs to: what a team would upgrade or replace as a whole.

use std::sync::LazyLock;

use regex::Regex;

use crate::{Frame, FrameKind};

/// A dot follows these in Go's names. Any other package of Go has a slash, or is the program's own.
const GO_PACKAGES: &str = "bufio bytes cmp context crypto errors expvar flag fmt hash html image io iter log main \
    maps math mime net os path reflect regexp runtime slices sort strconv strings sync syscall testing time unicode \
    unique weak";

impl Frame {
    /// Such as `encoding/json`, `com.fasterxml.jackson`, `serde_json` or `django`. Where the name and the file say
    /// nothing, it is the module: a runtime's package as the collector found it, or else the binary.
    pub fn package(&self) -> Option<String> {
        let module = Some(&*self.module).filter(|module| !module.is_empty() && *module != Self::JIT_MODULE);
        match self.kind {
            FrameKind::Thread | FrameKind::Marker => None,
            FrameKind::Kernel => Some(Self::KERNEL_MODULE.to_owned()),
            FrameKind::Unnamed => module.map(str::to_owned),
            FrameKind::Function | FrameKind::Jit => {
                if module.is_none()
                    && let Some(package) = self.script().and_then(of_script)
                {
                    return Some(package.to_owned());
                }
                let path = qualified_name(&self.name);
                let may_be_go = || self.script().is_none();
                of_java(&path, module).or_else(|| of_go(&path).filter(|_| may_be_go())).or_else(|| {
                    let guess = || module.or_else(|| first_scope(&path));
                    of_rust_or_cpp(&path).or_else(guess).map(str::to_owned)
                })
            }
        }
    }

    /// The file of an interpreted function, which some profilers write into its name.
    fn script(&self) -> Option<&str> {
        static SCRIPT: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"([^\s():]+\.(?:py|[cm]?js|ts|rb|php))(?:[:)]|$)|(<frozen [\w.]+>|\bnode:[a-z])")
        });
        let file = self.source.as_ref().map(|source| &*source.file);
        let name = Some(&*self.name).filter(|name| name.contains([' ', ':']));
        let found = file.into_iter().chain(name).find_map(|text| SCRIPT.captures(text))?;
        Some(found.get(1).or(found.get(2))?.as_str())
    }
}

fn of_script(file: &str) -> Option<&str> {
    // The innermost folder in which a package manager or a runtime keeps its packages.
    static INSTALLED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^(?:.*/)?(?:node_modules/((?:@[^/]+/)?[^/]+)|gems/([^/]+?)-\d[^/]*/|vendor/([^/]+/[^/]+)/.*\.php",
            r"|(?:site-packages|dist-packages|python\d[\d.]*t?)/([^/.]+))|^<frozen (\w+)|^(node):",
        ))
    });
    if let Some(found) = INSTALLED.captures(file) {
        return Some(found.iter().skip(1).flatten().next()?.as_str());
    }
    // py-spy gives a path from the package's folder on.
    let is_from_package = file.ends_with(".py") && !file.starts_with(['/', '.']);
    let part = if is_from_package { file.split('/').next() } else { file.rsplit('/').next() };
    part?.split('.').next().filter(|name| !name.is_empty())
}

/// Without a return type, type arguments and parameters.
fn qualified_name(name: &str) -> String {
    // A method of Rust's, such as `<serde_json::Value as core::fmt::Debug>::fmt`, goes with the first crate named.
    if name.starts_with('<') {
        let is_in_path = |character: char| character.is_alphanumeric() || "_:".contains(character);
        return name.split(|it| !is_in_path(it)).find(|path| path.contains("::")).unwrap_or("").to_owned();
    }
    let (mut path, mut depth) = (String::new(), 0_usize);
    for character in name.chars() {
        match character {
            '<' | '[' => depth += 1,
            '>' | ']' => depth = depth.saturating_sub(1),
            _ if depth > 0 => {}
            '(' => break,
            ' ' if path.ends_with("operator") => break,
            ' ' => path.clear(),
            _ => path.push(character),
        }
    }
    path
}

/// A library has many of Java's packages, so only the owner's domain and the next name count.
fn of_java(path: &str, module: Option<&str>) -> Option<String> {
    static CLASS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(?:((?:[a-z][a-z0-9_]*\.)+)|L?((?:[a-z][a-z0-9_]*/)+))(?:[A-Z]|package\$)[\w$]*[.;:]")
    });
    let found = CLASS.captures(path)?;
    let names = Vec::from_iter(found.get(1).or(found.get(2))?.as_str().split_terminator(['.', '/']));
    let count = match names[..] {
        ["com" | "io", "github", ..] => 4,
        ["java" | "javax" | "jakarta" | "jdk" | "sun", ..] => 2,
        ["com" | "org" | "net" | "edu" | "dev", ..] => 3,
        // Python's names look alike, but their module is only the first.
        _ if found.get(1).is_some() && module.is_some_and(|module| module != names.join(".")) => return None,
        [country, ..] if country.len() == 2 => 3,
        _ => 1,
    };
    Some(names[..count.min(names.len())].join("."))
}

/// The import path.
fn of_go(path: &str) -> Option<String> {
    let last = path.rfind('/').map_or(0, |slash| slash + 1);
    let package = &path[..last + path[last..].find('.')?];
    let is_path = last > 1 && path.starts_with(|it: char| it.is_ascii_lowercase()) && !package.contains(':');
    // The linker escapes the dots of the last element.
    (is_path || GO_PACKAGES.split_whitespace().any(|known| known == package))
        .then(|| package.replace("%2e", "."))
}

/// The crate, or the outermost namespace. A name with a capital is a class's, or Ruby's or PHP's.
fn of_rust_or_cpp(path: &str) -> Option<&str> {
    let (scope, _) = path.split_once("::")?;
    let is_lowercase = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_';
    (!scope.is_empty() && scope.bytes().all(is_lowercase)).then_some(scope)
}

fn first_scope(path: &str) -> Option<&str> {
    // .NET's names begin with their assembly, and a compiler's copies of a C function have no scope.
    static SCOPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([\w.]+)!|^(\w+)(?:::|[./\\#])"));
    static COPY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^\w+\.(?:cold|part|isra|constprop|llvm|\d+)\b"));
    let found = SCOPE.captures(path).filter(|_| !COPY.is_match(path))?;
    Some(found.get(1).or(found.get(2))?.as_str())
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SourceLine;

    fn package(name: &str, module: &str) -> String {
        Frame::new(FrameKind::Function, name, module).package().unwrap_or_default()
    }

    #[test]
    fn a_name_that_tells_its_package_has_it_with_or_without_a_module() {
        for (name, module, wanted) in [
            ("encoding/json.(*decodeState).object", "shop", "encoding/json"),
            ("github.com/IBM/sarama.Broker.Open.func1", "shop", "github.com/IBM/sarama"),
            ("gopkg.in/yaml%2ev3.Unmarshal", "shop", "gopkg.in/yaml.v3"),
            ("slices.Sort[go.shape.[]example.com/a.T]", "shop", "slices"),
            ("runtime.mallocgc", "shop", "runtime"),
            ("time.Time.Add", "shop", "time"),
            (
                "com.fasterxml.jackson.core.JsonParser.next",
                "com.fasterxml.jackson.core",
                "com.fasterxml.jackson",
            ),
            ("com/fasterxml/jackson/databind/ser/Bean$1.write", "", "com.fasterxml.jackson"),
            ("java.lang.Object com.sun.tools.javac.Main.<init>(java.util.List)", "[jit]", "com.sun.tools"),
            ("Ljava/util/concurrent/Future;::get", "[jit]", "java.util"),
            ("ch.qos.logback.core.Appender.add", "ch.qos.logback.core", "ch.qos.logback"),
            ("io.circe.package$.parse", "io.circe", "io.circe"),
            ("akka.actor.Cell.invoke", "akka.actor", "akka"),
            ("serde_json::de::from_str::<shop::Cart>", "shop", "serde_json"),
            ("<&mut serde_json::Value as core::fmt::Debug>::fmt", "shop", "serde_json"),
            ("<[T] as alloc::slice::Concat<T>>::concat", "shop", "alloc"),
            ("std::vector<int, std::allocator<int> > absl::Split<int>(char const*) const", "shop", "absl"),
            ("v8::internal::Zone::operator new(unsigned long)", "node", "v8"),
            ("django.db.models.Model.save", "django", "django"),
        ] {
            assert_eq!([package(name, module), package(name, "")], [wanted; 2], "{name}");
        }
    }

    #[test]
    fn any_other_name_goes_by_its_module_or_else_its_first_scope() {
        for (name, module, without) in [
            ("memcpy", "libc.so.6", ""),
            ("inflate.part.0", "libz.so.1", ""),
            ("GraphBuilder::push_scope", "libjvm.so", "GraphBuilder"),
            ("(anonymous namespace)::Pass::run", "clang", ""),
            ("Router.handle", "express", "Router"),
            ("ActiveRecord::Base#save", "activerecord", "ActiveRecord"),
            ("Twig\\Template::render", "twig/twig", "Twig"),
            ("System.Text.Json!System.Text.Json.Reader.Read", "app.dll", "System.Text.Json"),
        ] {
            assert_eq!([package(name, module), package(name, "")], [module, without], "{name}");
        }
    }

    #[test]
    fn a_script_is_in_no_package_of_go() {
        let source = Some(SourceLine { file: "lib/log.js".into(), ..SourceLine::default() });
        let frame = Frame { source, ..Frame::new(FrameKind::Function, "log.write", "winston") };
        assert_eq!(frame.package().unwrap(), "winston");
    }

    #[test]
    fn a_script_tells_the_package_from_a_name_or_as_the_source() {
        for (file, wanted) in [
            ("django/db/models/query.py", "django"),
            ("/venv/lib/python3.12/site-packages/django/db/base.py", "django"),
            ("/usr/lib/python3.11/contextlib.py", "contextlib"),
            ("<frozen importlib._bootstrap>", "importlib"),
            ("/app/work.py", "work"),
            ("/app/node_modules/a/node_modules/@babel/core/lib/parse.js", "@babel/core"),
            ("node:internal/timers", "node"),
            ("/usr/lib/ruby/gems/3.3.0/gems/net-http-0.4.1/lib/net/http.rb", "net-http"),
            ("/srv/vendor/twig/twig/src/Template.php", "twig/twig"),
        ] {
            for name in
                [format!("Model.save ({file}:7)"), format!("JS:*save {file}:7:1"), format!("py::save:{file}")]
            {
                assert_eq!(package(&name, "[jit]"), wanted, "{name}");
            }
            let source = Some(SourceLine { file: file.into(), ..SourceLine::default() });
            assert_eq!(Frame { source, ..Frame::named("Model.save") }.package().unwrap(), wanted);
        }
    }
}

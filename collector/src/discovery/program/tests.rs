use std::fs;
use std::time::Duration;

use tempfile::TempDir;

use super::*;

fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    for (path, content) in [
        ("server.js", "abc"),
        ("hook.js", ""),
        ("app.py", ""),
        ("job.sh", ""),
        ("app.rb", ""),
        ("artisan", ""),
        ("www", "#!/usr/bin/env node"),
        ("secret", "hunter2"),
        ("shop-api-1.4.2-SNAPSHOT.jar", ""),
        ("shop-2fa.jar", ""),
        ("package.json", r#"{"main": "server.js"}"#),
        ("lib/a.jar", "a"),
        ("lib/b.jar", "b"),
        ("shop/Main.class", "1"),
    ] {
        fs::create_dir_all(folder.path().join(path).parent().unwrap()).unwrap();
        fs::write(folder.path().join(path), content).unwrap();
    }
    folder
}

/// `~` is the folder.
fn find(folder: &TempDir, line: &str) -> Option<FoundProgram> {
    let line = line.replace('~', folder.path().to_str().unwrap());
    FoundProgram::in_arguments(std::process::id(), line.split(' '))
}

#[test]
fn the_name_is_the_script_module_jar_or_class() {
    let folder = folder();
    for (line, name) in [
        ("node ~/server.js --password secret", "server.js"),
        ("/usr/bin/nodejs -r ~/hook.js --import ~/hook.js --title secret ~/server", "server.js"),
        ("node --max-old-space-size=64 --enable-source-maps ~/server.js", "server.js"),
        ("node --enable-source-maps ~/www", "www"),
        ("node ~", "server.js"),
        ("python3.13t -uW secret -Xsecret -X secret ~/app.py -c secret", "app.py"),
        ("python3 -- ~/app.py", "app.py"),
        ("python3 /gone/app.py", "app.py"),
        ("python -Bm http.server secret", "http.server"),
        ("python -mcelery", "celery"),
        ("java -Dpassword=secret -jar -Xmx1g ~/shop-api-1.4.2-SNAPSHOT.jar secret", "shop-api.jar"),
        ("java -jar ~/shop-2fa.jar", "shop-2fa.jar"),
        ("java -cp secret --add-opens secret --enable-preview shop.Main secret", "shop.Main"),
        ("java -p secret -m shop/shop.Main secret", "shop.Main"),
        ("java --source 17 ~/Main.java secret", "Main.java"),
        ("bash -euo pipefail +O secret ~/job.sh secret", "job.sh"),
        ("ruby3.1 -W:no-deprecated -I secret -rsecret --yjit ~/app.rb", "app.rb"),
        ("php8.2 -d secret=1 -f ~/artisan secret", "artisan"),
        ("perl -w -Msecret ~/artisan", "artisan"),
    ] {
        assert_eq!(find(&folder, line).map(|it| it.name).as_deref(), Some(name), "{line}");
    }
}

#[test]
fn no_other_argument_is_taken_for_the_name() {
    let folder = folder();
    for line in [
        "node -e secret ~/server.js",
        "node -pe secret ~/server.js",
        "node --eval=secret ~/server.js",
        "node --unknown secret ~/server.js",
        "node --unknown ~/secret ~/server.js",
        "node --unknown secret.js",
        "node - ~/server.js",
        "python3 -Ic secret ~/app.py",
        "python3 -csecret ~/app.py",
        "python3 -m key=secret",
        "python3 secret",
        "python3 key=secret.py",
        "java @arguments secret",
        "java --unknown secret shop.Main",
        "java -jar secret",
        "sh -ec secret ~/job.sh",
        "sh -s ~/secret",
        "bash -oc pipefail ~/secret",
        "perl -lne secret ~/secret",
        "ruby -ne secret ~/secret",
        "php -r secret ~/secret",
        "php -- ~/secret",
        "php-fpm8.2 ~/secret",
        "node2vec ~/secret",
        "mysql ~/secret",
        "title secret.py",
    ] {
        assert_eq!(find(&folder, line).map(|it| it.name), None, "{line}");
    }
}

#[test]
fn the_digest_follows_the_code() {
    let (folder, mut digests) = (folder(), Digests::default());
    let mut digest = |line, started| find(&folder, line).unwrap().read(&mut digests, started).digest;
    assert!(digest("node ~/server.js", None).starts_with("ba7816bf8f01"), "the SHA-256 of abc");
    let before_it_was_written = SystemTime::now() - Duration::from_secs(60);
    assert_eq!(&*digest("node ~/server.js", Some(before_it_was_written)), "");
    assert_eq!(&*digest("python3 -m installed.elsewhere", None), "");

    let java = "java -cp ~:~/lib/* shop.Main";
    let mut seen = vec![digest(java, None)];
    assert_eq!(seen[0], digest(java, None));
    for (path, content) in
        [("lib/b.jar", &[1; 9 << 20][..]), ("lib/b.jar", &[1; 10 << 20]), ("shop/Main.class", b"22")]
    {
        fs::write(folder.path().join(path), content).unwrap();
        let new = digest(java, None);
        assert!(!new.is_empty() && !seen.contains(&new), "{path}");
        seen.push(new);
    }
}

fn files_on(folder: &TempDir, class_path: &str) -> usize {
    find(folder, &format!("java -cp {class_path} shop.Main")).unwrap().files.len()
}

#[test]
fn a_file_on_the_class_path_counts_only_if_it_is_an_archive() {
    let folder = folder();
    fs::write(folder.path().join("classes.zip"), "").unwrap();
    assert_eq!(["~/lib/a.jar", "~/classes.zip", "~/secret"].map(|path| files_on(&folder, path)), [1, 1, 0]);
}

#[test]
fn the_search_of_one_class_path_has_bounds() {
    let folder = folder();
    fs::create_dir(folder.path().join("large")).unwrap();
    (0..100).for_each(|name| fs::write(folder.path().join(format!("large/{name}")), "").unwrap());
    let detour = format!("~/{}lib:", "lib/../".repeat(100));
    for (entry, too_many) in [("~/gone/*:", 600), ("~/large/*:", 100), (&detour, 100)] {
        let jars_after = |times| files_on(&folder, &format!("{}~/lib/*", entry.repeat(times)));
        assert_eq!([10, too_many].map(jars_after), [2, 0], "{entry}");
    }
}

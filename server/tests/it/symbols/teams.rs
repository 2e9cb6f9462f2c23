//! What teams with limited tokens get of each other's builds, and can do to them.

use serde_json::{Value, json};

use super::{Workshop, sampled, unnamed};
use crate::access::ADMIN;
use crate::support::database::RUNTIME;
use crate::support::server::{Query, Reply, Server, eventually, flamekeep, now};
use crate::support::store::Node;

/// Names, instructions and source.
const ALL: [bool; 3] = [true; 3];
const NOTHING: [bool; 3] = [false; 3];

struct Company {
    workshop: Workshop,
    server: Server,
    id: String,
    entry: u64,
}

impl Company {
    fn new() -> Self {
        let workshop = Workshop::with_shop("");
        let (id, entry) = (workshop.build_id("shop"), workshop.address("shop", "price_cart"));
        Self { workshop, server: Server::guarded(), id, entry }
    }

    fn team(&self, service: &str) -> String {
        self.server.make_token(service, "admin", json!([service]))
    }

    /// Gives all that the command printed.
    #[track_caller]
    fn symbols(&self, token: &str, words: &str) -> String {
        let mut command = flamekeep();
        command.arg("symbols").args(words.split(' ')).current_dir(self.workshop.path(""));
        let output = command
            .envs([("FLAMEKEEP_SERVER", &*self.server.url), ("FLAMEKEEP_TOKEN", token)])
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    /// Two versions of `service` that run the stripped build, as a collector would send them.
    fn profile(&self, token: &str, service: &str) {
        let Self { id, entry, .. } = self;
        for (version, age) in [(1, 180), (2, 60)] {
            let (start, lines) =
                ((now() - age) * 1000, sampled("worker", &unnamed(id, *entry), id, &[(*entry, version)]));
            let text = format!(
                "# flamekeep 1\n# profile {service}\n# type nanoseconds cpu\n# window {start} {}\n\
                 # label source=collector\n# label version={version}\n{lines}\n# end\n",
                start + 10_000
            );
            self.server.ask(token, "POST", "/api/v1/profiles", &[], text).json();
        }
    }

    fn get(&self, token: &str, route: &str, query: Query) -> Reply {
        self.server.ask(token, "GET", &format!("/api/v1/{route}"), query, "")
    }

    fn sees(&self, token: &str, service: &str) -> [bool; 3] {
        let name = self.get(token, "top", &[("service", service)]).json()["functions"][0]["name"].clone();
        let function = name.as_str().unwrap();
        let annotation = self.get(token, "annotate", &[("service", service), ("function", function)]).json();
        let has_text = |rows: &str| {
            annotation[rows]
                .as_array()
                .unwrap()
                .iter()
                .any(|row| row["text"].as_str().is_some_and(|it| !it.is_empty()))
        };
        [function == "price_cart", has_text("instructions"), has_text("lines")]
    }

    /// The services of each copy that the token is shown.
    fn listed(&self, token: &str) -> Value {
        let list = self.get(token, "symbols", &[]).json();
        list["builds"].as_array().unwrap().iter().map(|build| build["only_for"].clone()).collect()
    }
}

#[test]
fn a_build_id_in_its_profile_earns_a_team_nothing() {
    let company = Company::new();
    let (server, thief) = (&company.server, company.team("thief"));
    let bank = server.make_token("bank", "read", json!(["bank"]));
    // Before the build or its own service is there, and after.
    company.profile(&thief, "thief");
    company.symbols(ADMIN, "upload --sources . shop");
    company.profile(&server.make_token("collectors", "ingest", Value::Null), "bank");
    company.profile(&thief, "thief");
    let named = sampled("worker", "shop`guess", &company.id, &[(company.entry, 1)]);
    let window = format!("{0}000 {0}999", now() - 60);
    let text = format!(
        "# flamekeep 1\n# profile thief\n# type nanoseconds cpu\n# window {window}\n{named}\n# end\n"
    );
    server.ask(&thief, "POST", "/api/v1/profiles", &[], text).json();

    assert_eq!(company.sees(&bank, "bank"), ALL);
    assert_eq!([company.listed(&bank), company.listed(&thief)], [json!([[]]), json!([])]);
    // Whoever may read every service is kept from nothing, and what is cached for them reaches no team.
    assert_eq!(company.sees(ADMIN, "thief"), ALL);
    assert_eq!(company.sees(&thief, "thief"), NOTHING);

    let side = json!({"profileTypeID": "process_cpu:cpu:nanoseconds:cpu:nanoseconds", "labelSelector": r#"{service_name="thief"}"#,
                      "start": (now() - 900) * 1000, "end": (now() + 60) * 1000});
    let mut body = side.clone();
    (body["left"], body["right"]) = (side.clone(), side);
    let (service, stripped_name) = (("service", "thief"), format!("shop+{:#x}", company.entry));
    let queries: [Query; 7] = [
        &[],
        &[service],
        &[service, ("format", "svg")],
        &[service, ("format", "speedscope")],
        &[service, ("format", "folded")],
        &[service, ("function", "guess"), ("build_id", &company.id)],
        &[service, ("function", &stripped_name)],
    ];
    let mut telling = Vec::new();
    for (method, path, _) in server.routes().into_iter().filter(|(method, ..)| method != "DELETE") {
        for query in queries {
            let shows = |token| {
                let text = server.ask(token, &method, &path, query, body.to_string()).text();
                text.contains("price_cart") || text.contains("shop.c")
            };
            telling.extend(shows(ADMIN).then(|| path.rsplit('/').next().unwrap().to_owned()));
            assert!(!shows(&thief), "{method} {path} {query:?}");
        }
    }
    for route in ["flamegraph", "top", "diff", "compare", "SelectMergeStacktraces", "Diff"] {
        assert!(telling.iter().any(|it| it == route), "{route} is not among {telling:?}");
    }
    // Nor can it test a guess at a name.
    let weight = |token| {
        let timeline = company.get(token, "timeline", &[service, ("function", "price_cart")]).json();
        let series = timeline["series"].as_array().unwrap();
        series.iter().flat_map(|it| it["weights"].as_array().unwrap()).filter_map(Value::as_u64).sum::<u64>()
    };
    assert_eq!([weight(ADMIN), weight(&thief)], [60, 0]);
    let missing = |token| company.get(token, "symbols/missing", &[service]).json()["modules"].clone();
    assert_eq!(
        [&missing(ADMIN)[0]["build_id"], &missing(&thief)[0]["build_id"]],
        [&Value::Null, &json!(company.id)]
    );
}

#[test]
fn a_later_only_for_takes_nothing_from_others_and_gives_them_nothing() {
    let company = Company::new();
    let [shop, bank] = ["shop", "bank"].map(|service| company.team(service));
    company.profile(&shop, "shop");
    company.profile(ADMIN, "bank");
    company.symbols(ADMIN, "upload shop");
    let seen = || [company.sees(&shop, "shop"), company.sees(&bank, "bank"), company.sees(ADMIN, "bank")];
    let without_source = [true, true, false];
    assert_eq!(seen(), [NOTHING, without_source, without_source]);

    let said = company.symbols(ADMIN, "upload --only-for shop --sources . shop");
    assert!(
        said.contains("other services keep what was uploaded") && said.contains("only for shop"),
        "{said}"
    );
    assert_eq!(seen(), [ALL, without_source, without_source]);

    company.symbols(ADMIN, &format!("delete {}", company.id));
    assert_eq!(seen(), [NOTHING; 3]);
    company.symbols(ADMIN, "upload --only-for shop --only-for vault --sources . shop");
    assert_eq!(seen(), [ALL, NOTHING, NOTHING]);
    assert_eq!([company.listed(&shop), company.listed(&bank)], [json!([["shop"]]), json!([])]);
}

#[test]
fn each_only_for_gives_its_services_its_own_files_and_no_more() {
    let company = Company::new();
    let [shop, bank] = ["shop", "bank"].map(|service| company.team(service));
    company.profile(&shop, "shop");
    company.profile(&bank, "bank");
    let mut uploads = ["upload --only-for bank shop", "upload --only-for shop --sources . shop"];
    for _ in 0..2 {
        uploads.iter().for_each(|upload| drop(company.symbols(ADMIN, upload)));
        assert_eq!([company.sees(&shop, "shop"), company.sees(&bank, "bank")], [ALL, [true, true, false]]);
        company.symbols(ADMIN, &format!("delete {}", company.id));
        uploads.reverse();
    }
}

#[test]
fn a_team_uploads_its_own_symbols_and_spoils_no_others() {
    let company = Company::new();
    let Company { workshop, server, id, .. } = &company;
    let [shop, bank, vandal] = ["shop", "bank", "vandal"].map(|service| company.team(service));
    company.profile(&shop, "shop");
    company.profile(ADMIN, "bank");
    company.profile(&vandal, "vandal");
    let post = |token: &str, route: &str, query: Query, body: &[u8]| {
        server.ask(token, "POST", &format!("/api/v1/symbols{route}"), query, body)
    };
    let offer = |token| {
        let query = [("has_code", "true"), ("symbols", "lines")];
        post(token, &format!("/{id}/offer"), &query, b"").json()["answer"].clone()
    };
    // Its claim holds off nobody, and its forgery comes first.
    assert_eq!([offer(&vandal), offer(ADMIN), offer(&vandal)], ["send", "send", "later"]);
    workshop.shell(&format!("cc -O1 -g -Dprice_cart=forged -Wl,--build-id=0x{id} -o forged shop.c"));
    assert!(company.symbols(&vandal, "upload forged").contains("only for vandal"));
    let (sources, path) = (format!("/{id}/sources"), workshop.path("shop.c"));
    let path = ("path", path.to_str().unwrap());
    post(&vandal, &sources, &[path], b"").json();
    post(&vandal, &sources, &[path, ("only_for", "bank")], b"").refusal(403);
    post(&vandal, "", &[("only_for", "bank")], &workshop.read("forged")).refusal(403);
    assert_eq!([company.sees(&shop, "shop"), company.sees(ADMIN, "bank")], [NOTHING; 2]);

    company.symbols(ADMIN, "upload shop.stripped");
    // It learns nothing of what others have stored.
    assert_eq!(offer(&shop), "send");
    post(&shop, &sources, &[path], b"").refusal(404);
    company.symbols(&shop, "upload --sources . shop");
    assert_eq!([company.sees(&shop, "shop"), company.sees(ADMIN, "shop")], [ALL; 2]);
    assert_eq!(company.sees(&bank, "bank"), [false, true, false]);
    // The code of the main copy goes with the names and sources of the team's own.
    company.symbols(&bank, "upload --sources . shop.debug");
    assert_eq!(company.sees(&bank, "bank"), ALL);
    assert_eq!(
        company.get(&vandal, "top", &[("service", "vandal")]).json()["functions"][0]["name"],
        "forged"
    );
    assert_eq!(company.listed(&vandal), json!([["vandal"]]));

    company.symbols(&vandal, &format!("delete {id}"));
    server.ask(&vandal, "DELETE", &format!("/api/v1/symbols/{id}"), &[], "").refusal(404);
    assert_eq!([company.sees(&shop, "shop"), company.sees(&bank, "bank")], [ALL; 2]);
    // What a team has uploaded stays with the service when its token is replaced.
    let wider = server.make_token("wider", "read", json!(["cart", "shop"]));
    assert_eq!(company.sees(&wider, "shop"), ALL);
}

#[test]
fn a_token_for_several_services_does_not_give_one_the_builds_of_another() {
    let company = Company::new();
    let [shop, bank] = ["shop", "bank"].map(|service| company.team(service));
    let both = company.server.make_token("both", "admin", json!(["bank", "shop"]));
    company.symbols(&both, "upload --sources . shop");
    company.profile(&shop, "shop");
    company.profile(ADMIN, "bank");
    company.profile(ADMIN, "cart");
    let seen = || [company.sees(&both, "shop"), company.sees(&shop, "shop"), company.sees(&bank, "bank")];
    assert_eq!(seen(), [ALL, NOTHING, ALL]);
    assert_eq!([company.listed(&shop), company.listed(&bank)], [json!([]), json!([["bank"]])]);
    assert_eq!(company.sees(ADMIN, "cart"), NOTHING);
    company.server.ask(&bank, "DELETE", &format!("/api/v1/symbols/{}", company.id), &[], "").refusal(404);

    company.symbols(&both, "upload --only-for shop --sources . shop");
    assert_eq!(seen(), [ALL; 3]);
}

#[test]
fn a_team_that_fills_the_store_pushes_out_its_own_builds() {
    let company = Company::new();
    let [shop, hoarder] = ["shop", "hoarder"].map(|service| company.team(service));
    company.symbols(ADMIN, "upload shop");
    company.symbols(&shop, "upload shop");
    for number in 10..16 {
        company.workshop.shell(&format!("cc -O1 -g -Wl,--build-id=0x{number} -o other shop.c"));
        company.symbols(&hoarder, "upload other");
    }
    let bytes = company.get(ADMIN, "symbols", &[]).json()["builds"][0]["bytes"].as_i64().unwrap();
    let node = Node::open(company.server.database.as_ref().unwrap(), &Default::default(), Default::default());
    RUNTIME.block_on(node.store.set_symbol_retention(None, Some(bytes * 9 / 2))).unwrap();
    eventually("room is made", || {
        RUNTIME.block_on(node.store.keep_up()).unwrap();
        company.listed(ADMIN).as_array().unwrap().len() <= 4
    });
    assert_eq!(company.listed(ADMIN), json!([["hoarder"], ["hoarder"], ["shop"], []]));
}

#[test]
fn a_stored_verdict_has_only_the_names_that_its_reader_may_see() {
    let company = Company::new();
    let (team, frame) = (company.team("cart"), unnamed(&company.id, company.entry));
    company.symbols(ADMIN, "upload shop");
    let mut text = "# flamekeep 1\n".to_owned();
    for (minute, host) in (0..20).flat_map(|minute| (0..4).map(move |host| (minute, host))) {
        let (start, version) = ((now() - 1800 + 60 * minute) * 1000, 1 + minute / 10);
        let end = start + 60_000;
        text += &format!("# profile cart\n# type nanoseconds cpu\n# window {start} {end}\n");
        text += &format!("# label host={host}\n# label version={version}\n");
        text += &format!("{frame} {0} {0}0000000\n", 600 * version * version);
        text.extend((0..9).map(|number| format!("fn{number} 600 6000000000\n")));
    }
    company.server.ask(&team, "POST", "/api/v1/profiles", &[], text + "# end\n").json();

    let verdict = |token: &str| company.get(token, "fleet", &[]).json()["services"][0]["comparison"].clone();
    eventually("it is judged", || verdict(ADMIN)["function"] == "price_cart");
    assert_eq!(verdict(&team)["verdict"], "regressed");
    for (route, query) in [("fleet", &[][..]), ("deployments", &[("service", "cart")])] {
        assert!(!company.get(&team, route, query).json().to_string().contains("price_cart"));
    }
}

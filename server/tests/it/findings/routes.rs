//! Stored findings, through the real binary.

use serde_json::{Value, json};

use super::{Site, assert_near};
use crate::access::ADMIN;
use crate::support::database::Database;
use crate::support::server::{Server, flamekeep};

/// `parse` has doubled in two of three services.
fn fill(database: &Database) {
    let site = Site::open(database);
    site.write_cpu("shop", -220..0, -60..0);
    site.write_cpu("search", -220..0, -50..0);
    site.write_cpu("steady", -220..0, 0..0);
    site.watch_after(30);
}

fn services(list: &Value) -> Vec<&str> {
    let mut names =
        Vec::from_iter(list["findings"].as_array().unwrap().iter().map(|it| it["service"].as_str().unwrap()));
    names.sort_unstable();
    names
}

#[test]
fn findings_are_listed_as_one_group_counted_and_dismissed() {
    let database = Database::for_store();
    fill(&database);
    let server = Server::start_on(&database, &["--core-price", "30/month"]);
    let list = server.get("findings", &[]).json();
    assert_eq!((services(&list), &list["group_count"]), (vec!["search", "shop"], &json!(1)));
    assert_eq!(
        (&list["groups"][0]["findings"], &list["groups"][0]["service_count"]),
        (&json!([0, 1]), &json!(2))
    );
    assert_near(list["groups"][0]["rise"].as_f64().unwrap(), 0.2);
    assert_eq!(services(&server.get("findings", &[("to", "now-56h")]).json()), ["shop"]);
    assert!(services(&server.get("findings", &[("type", "wall")]).json()).is_empty());
    assert!(server.get("findings", &[("state", "new")]).refusal(400).contains("`state`"));
    assert_eq!(server.metric(r#"flamekeep_open_findings{service="shop",type="cpu"}"#), 1.0);

    let finding = &server.get("findings", &[("service", "shop")]).json()["findings"][0];
    let page = finding["page"].as_object().unwrap().iter().filter(|(name, _)| name.contains('_'));
    let sides = page.map(|(name, value)| (name.as_str(), value.as_str().unwrap()));
    let comparison = server.get("compare", &Vec::from_iter(sides.chain([("service", "shop")]))).json();
    assert_eq!(comparison["functions"][0]["path"], finding["path"]);

    let id = finding["id"].as_str().unwrap();
    let run = |arguments: &[&str]| {
        let output = flamekeep()
            .env("FLAMEKEEP_SERVER", &server.url)
            .arg("findings")
            .args(arguments)
            .output()
            .unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let table = run(&[]);
    assert!(
        ["2 services", "0.200 cores", "$6.00", "+100%", "version=2", id].iter().all(|it| table.contains(it)),
        "{table}"
    );
    assert!(run(&["--csv"]).contains(&format!(r#""{id}","shop","cpu","open","parse""#)));
    assert!(run(&["-s", "shop"]).contains("focus=main%3Bserve%3Bparse"));
    assert!(run(&["--dismiss", id, "other"]).contains(r#"there is no finding "other""#));
    assert_eq!(run(&["--state", "dismissed"]), "There are no dismissed findings.\n");
    run(&["--dismiss", id]);
    assert_eq!(services(&server.get("findings", &[("state", "open")]).json()), ["search"]);
    assert_eq!(services(&server.get("findings", &[("state", "dismissed")]).json()), ["shop"]);
    run(&["--restore", id]);
    assert_eq!(services(&server.get("findings", &[("state", "open")]).json()), ["search", "shop"]);
}

#[test]
fn growth_adds_up_over_services_and_a_limited_token_sees_only_its_own() {
    let database = Database::for_store();
    fill(&database);
    let server = Server::start_on(&database, &["--admin-token", ADMIN]);
    let get =
        |token: &str, route: &str| server.ask(token, "GET", &format!("/api/v1/{route}"), &[], "").json();
    let growth = get(ADMIN, "fleet/growth");
    let [function] = &growth["functions"].as_array().unwrap()[..] else { panic!("{growth}") };
    assert_eq!((&function["name"], &function["service_count"]), (&json!("parse"), &json!(2)));
    assert_eq!((&growth["service_count"], growth["services"].as_array().unwrap().len()), (&json!(3), 2));
    assert_near(function["before"].as_f64().unwrap(), 0.2);
    assert_near(function["after"].as_f64().unwrap(), 0.4);

    let token = server.make_token("team", "admin", json!(["search"]));
    assert_eq!(services(&get(&token, "findings")), ["search"]);
    assert_eq!(get(&token, "fleet/growth")["service_count"], 1);
    let of_shop = [("service", "shop")];
    server.ask(&token, "GET", "/api/v1/findings", &of_shop, "").refusal(403);
    let others = server.ask(ADMIN, "GET", "/api/v1/findings", &of_shop, "").json();
    let id = [("id", others["findings"][0]["id"].as_str().unwrap())];
    server.ask(&token, "POST", "/api/v1/findings/dismissed", &id, "").refusal(404);
}

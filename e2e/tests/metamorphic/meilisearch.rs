use std::net::TcpListener;

use relaylab_e2e::{Process, until};
use serde_json::{Value, json};

use super::*;

const PROGRAM: &str = "/opt/meilisearch/bin/meilisearch";
const KEY: &str = "a-master-key-for-this-test";

struct Index<'a> {
    lab: &'a Lab,
    url: String,
}

impl Index<'_> {
    fn call(&self, method: &str, path: &str, body: Option<Value>) -> Value {
        let mut curl = self.lab.command("curl");
        curl.args(["-s", "-X", method, "--oauth2-bearer", KEY, &format!("{}{path}", self.url)]);
        curl.args(
            body.iter()
                .flat_map(|body| ["--json".into(), format!("@{}", self.lab.write("body.json", body.to_string()))]),
        );
        serde_json::from_str(&Output::of(&mut curl).stdout).unwrap_or_default()
    }

    fn change(&self, method: &str, path: &str, body: Value) {
        let task = format!("/tasks/{}", self.call(method, &format!("/indexes/videos/{path}"), Some(body))["taskUid"]);
        let ended = until(&task, || Some(self.call("GET", &task, None)).filter(|task| task["finishedAt"].is_string()));
        assert_eq!(ended["status"], "succeeded", "{ended}");
    }
}

/// 3,000 made-up videos. Over 1,000 are of concerts near the example's place, and fewer of anything else.
fn videos() -> Value {
    let mut random = fastrand::Rng::with_seed(1);
    let video = |id: usize| {
        let topic = if id % 5 < 3 { "concert" } else { ["cooking", "esports", "football"][id % 3] };
        let place = json!({"lat": 40.42 + (random.f64() - 0.5) * 0.8, "lng": -3.7 + (random.f64() - 0.5)});
        json!({"id": id, "title": format!("{topic} video"), "year": random.u32(2008..2025), "rating": random.u32(..100), "views": random.u32(..), "_geo": place})
    };
    (0..3000).map(video).collect()
}

#[test]
#[ignore = "needs Meilisearch"]
fn the_search_relations_hold_and_the_cap_is_reported_as_truncation() {
    let mut lab = Lab::default();
    lab.env.insert("search_key".into(), KEY.into());
    let own = format!("127.{}.{}.1:0", fastrand::u8(1..), fastrand::u8(..));
    let address = TcpListener::bind(own).unwrap().local_addr().unwrap().to_string();
    let mut command = lab.command(PROGRAM);
    let _server = Process::spawn(
        command.args(["--no-analytics", "--http-addr", &address, "--master-key", KEY]),
        &lab.path("meilisearch.log"),
    );
    let index = Index { lab: &lab, url: format!("http://{address}") };
    until("Meilisearch to serve", || (index.call("GET", "/health", None)["status"] == "available").then_some(()));
    let settings =
        json!({"filterableAttributes": ["year", "_geo"], "sortableAttributes": ["year", "rating", "views", "title"]});
    index.change("PATCH", "settings", settings);
    index.change("POST", "documents", videos());

    let test = format!(
        "[[test]]\nname = 'u'\nrelations = 'relations.gotten'\nprocessor = 'meilisearch'\n\
         settings = {{ url = '{}', key = '{{search_key}}', only = 'MR1, MR2, MR3, MR4' }}",
        index.url
    );
    let run = ["run", &pack(&lab, "secrets = ['search_key']", &test, &[]), "--secret", "search_key"];
    let capped = lab.report(&run).exits(3);
    assert_eq!([relations(&capped, "u/", "error"), relations(&capped, "u/", "passed")], ["MR1 MR3", "MR1 MR2 MR4"]);
    for result in capped.results().iter().filter(|result| result["test"].as_str().unwrap().contains("/nearby")) {
        assert!(
            result["message"].as_str().unwrap().contains("truncated: it reaches the API's cap of 1000"),
            "{result}"
        );
    }

    index.change("PATCH", "settings", json!({"pagination": {"maxTotalHits": 10_000}}));
    let whole = lab.report(&run).exits(0);
    assert_eq!((relations(&whole, "u/", "passed").as_str(), whole.count("skipped")), ("MR1 MR2 MR3 MR4", 0));
}

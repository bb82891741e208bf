use std::collections::HashSet;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::json;

use super::*;

const SEARCH: &str = r#"
secrets = ["key"]
[http]
headers.Authorization = "Bearer {settings.key}"
ignore = ["weight", "notes", "items"]
quota_errors = ["spent"]
[[http.operation]]
outputs = { Total = "{found.count}", Found = "{found.ids}" }
paging = { items = "hits", id = "", total = "total", size = 50, limit = "{model.limit}" }
request = [{ url = "{settings.url}/{model.customer}", query = { at = "{page.offset}", size = "{page.size}" } }]
"#;
const UPLOAD: &str = r#"
secrets = ["key"]
[http]
headers.Authorization = "Bearer {settings.key}"
[[http.operation]]
writes = true
outputs = { Id = "{kept.id}" }
undo = { method = "DELETE", url = "{settings.url}/{kept.id}" }
request = [
    { method = "POST", url = "{settings.url}", json = "{model}", keep = { id = "id", link = "link" } },
    { method = "PUT", url = "{kept.link}" },
]
"#;
const FEWER: &str = "[ Limit(m1) > Limit(m2) implies Found(m1)->includesAll(Found(m2)) ]";

fn size(request: &HttpRequest) -> usize {
    request.url.rsplit('=').next().unwrap().parse().unwrap()
}

fn hits(ids: impl Iterator<Item = usize>) -> HttpResponse {
    answer(200, json!({"hits": ids.collect::<Vec<_>>(), "total": 100}))
}

/// The host is a closure, so nothing goes to the address.
fn ask(definition: &str, relation: &str, settings: &[(&str, &str)], host: &dyn Host) -> Vec<Verdict> {
    let folder = Folder::shop();
    let settings = [settings, &[("url", "http://api.invalid"), ("key", "sesame")]].concat();
    run(&folder.program("", relation).unwrap(), &folder.processor(definition, &settings), host)
}

#[test]
fn equal_requests_are_made_once_and_others_side_by_side() {
    // The four follow-ups are answered only once all of them have been asked for.
    let together = Barrier::new(4);
    let server = Server::new(|request, _| {
        (size(request) < 10).then(|| together.wait());
        hits(0..size(request))
    });
    all_are(&ask(SEARCH, FEWER, &[], &server), Status::Passed, "");
    let seen = server.1.lock();
    assert_eq!((seen.len(), seen.iter().collect::<HashSet<_>>().len()), (5, 5));
}

#[test]
fn a_steady_violation_fails_and_a_drifting_one_is_an_error() {
    let steady = Server::new(|request, _| hits((0..size(request)).map(|id| id + usize::from(size(request) == 10))));
    let verdicts = ask(SEARCH, FEWER, &[("follow_ups", "1")], &steady);
    all_are(&verdicts, Status::Failed, "in 3 of 3 tries");
    for part in ["m1: GET http://api.invalid/Ada?at=0&size=10 (up to 10)", "size=9 (up to 9)", "only in m2 (1): 0"] {
        says(&verdicts[0].details, part);
    }
    let drifting = Server::new(|request, before| hits(before..before + size(request)));
    all_are(&ask(SEARCH, FEWER, &[("follow_ups", "1")], &drifting), Status::Error, "the answers drift");
}

#[test]
fn errors_and_short_results_are_neither_passes_nor_violations() {
    for (response, why) in [
        (answer(500, json!("the key sesame broke it")), "the API answered 500 to GET http://api.invalid/Ada"),
        (answer(302, json!("")), "the API answered 302"),
        (answer(200, json!({"error": "no"})), "the response has no `hits`"),
        (hits(0..0), "truncated: the API counts 100 matches, and gave 0"),
    ] {
        let verdicts = ask(SEARCH, FEWER, &[], &Server::new(|_, _| response.clone()));
        all_are(&verdicts, Status::Error, why);
        assert!(!verdicts[0].message.contains("sesame"));
    }
    let nothing = Server::new(|_, _| answer(200, json!({"hits": [], "total": 0})));
    all_are(&ask(SEARCH, FEWER, &[], &nothing)[..1], Status::Error, "vacuous: every answer was empty");
}

#[test]
fn what_a_request_has_no_place_for_is_skipped() {
    let verdicts = ask(&SEARCH.replace("\"weight\", ", ""), FEWER, &[], &Server::new(|_, _| unreachable!()));
    assert_eq!(verdicts[0].name, "MR1");
    all_are(&verdicts, Status::Skipped, "no place for weight");
}

#[test]
fn a_models_text_stays_in_its_segment() {
    let server = Server::new(|request, _| hits(0..size(request)));
    ask(SEARCH, "[ Customer(m2) == 'a/b?c=d' implies Total(m1) == Total(m2) ]", &[], &server);
    says(&server.1.lock()[0].url, "invalid/a%2Fb%3Fc%3Dd?at=0");
}

#[test]
fn the_rate_and_retry_after_are_kept_to() {
    let times = Mutex::new(Vec::new());
    let server = Server::new(|request, before| {
        times.lock().push(Instant::now());
        let busy = HttpResponse { headers: [("retry-after".into(), "0.2".into())].into(), ..answer(429, json!("")) };
        if before == 5 { busy } else { hits(0..size(request)) }
    });
    let relation = "[ Limit(m1) < Limit(m2) and Limit(m2) <= 50 implies Total(m1) < Total(m2) ]";
    all_are(&ask(SEARCH, relation, &[("rate", "2/50ms"), ("follow_ups", "6")], &server), Status::Passed, "");
    let times = times.lock();
    assert_eq!(times.len(), 8);
    assert!(times.windows(3).all(|three| three[2] - three[0] >= Duration::from_millis(50)));
    assert!(times[7] - times[5] >= Duration::from_millis(200));
}

#[test]
fn nothing_is_sent_once_the_quota_is_spent() {
    let long_wait = HttpResponse {
        headers: [("retry-after".into(), "Fri, 01 Jan 2100 00:00:00 GMT".into())].into(),
        ..answer(429, json!(""))
    };
    for (response, why) in [(answer(403, json!("spent")), "quota is used up"), (long_wait, "asks for a wait")] {
        let server = Server::new(|_, _| response.clone());
        all_are(&ask(SEARCH, FEWER, &[("concurrency", "1")], &server), Status::Error, why);
        assert_eq!(server.1.lock().len(), 1);
    }
    let server = Server::new(|request, _| hits(0..size(request)));
    let verdicts = ask(SEARCH, FEWER, &[("quota", "3"), ("concurrency", "1")], &server);
    assert_eq!(
        (server.1.lock().len(), verdicts.iter().filter(|verdict| verdict.status == Status::Error).count()),
        (3, 2)
    );
}

#[test]
fn writes_need_asking_for_and_are_undone_even_if_they_fail() {
    let relation = "[ m1 == m2 implies Id(m1) <> Id(m2) ]";
    all_are(&ask(UPLOAD, relation, &[], &Server::new(|_, _| unreachable!())), Status::Skipped, "writes = true");
    for (broken, status, why, methods) in [
        ("", Status::Passed, "", "POST PUT POST PUT DELETE DELETE"),
        ("PUT", Status::Error, "answered 500 to PUT", "POST PUT DELETE"),
        (
            "DELETE",
            Status::Error,
            "undo it by hand: the API answered 500 to DELETE http://api.invalid/2",
            "POST PUT POST PUT DELETE DELETE",
        ),
    ] {
        let server = Server::new(|request, before| {
            answer(
                if request.method == broken { 500 } else { 200 },
                json!({"id": before, "link": "http://files.invalid/x"}),
            )
        });
        all_are(&ask(UPLOAD, relation, &[("writes", "true"), ("quota", "4")], &server), status, why);
        let seen = server.1.lock();
        assert_eq!(seen.iter().map(|request| &*request.method).collect::<Vec<_>>().join(" "), methods);
        assert!(
            seen.iter().all(|request| request.headers.contains_key("authorization") == request.url.contains("//api."))
        );
    }
}

#[test]
fn mistakes_in_a_definition_are_placed() {
    let folder = Folder::empty();
    for (old, new, complaint) in [
        ("page.offset", "page.ofset", ":10:71: there is no `page.ofset` here; did you mean `page.offset`?"),
        ("{model.limit}", "{model.limit|big}", "no filter or table of words `big`"),
        ("{found.ids}", "{found.ids", "with no partner"),
        ("quota_errors", "quota", ":6:1: unknown field `quota`"),
    ] {
        folder.write("bad.toml", &SEARCH.replace(old, new));
        says(&Definition::load("bad.toml", folder.0.path()).err().unwrap().to_string(), complaint);
    }
}

#[test]
fn only_the_start_of_an_endless_name_is_searched_for_a_hint() {
    let (folder, known) = (Folder::empty(), "a".repeat(100));
    folder.write("long.toml", &format!("command.run = ['x']\nsettings.{known} = 1"));
    let definition = Definition::load("long.toml", folder.0.path()).unwrap();
    let complaint = definition.with([(known + &"€".repeat(100_000), "1".into())].into()).err().unwrap();
    assert!(complaint.contains("did you mean `aaa"));
}

#[test]
fn a_stop_between_two_uploads_removes_the_first_and_gives_no_verdict() {
    struct Stopping<H>(H, AtomicBool);

    impl<H: Host> Host for Stopping<H> {
        fn send(&self, request: &HttpRequest) -> Result<HttpResponse, String> {
            self.1.store(true, Ordering::SeqCst);
            self.0.send(request)
        }

        fn run_command(&self, input: &Path) -> Result<Vec<u8>, String> {
            self.0.run_command(input)
        }

        fn is_stopped(&self) -> bool {
            self.1.load(Ordering::SeqCst)
        }
    }

    let host =
        Stopping(Server::new(|_, _| answer(200, json!({"id": 1, "link": "http://files.invalid"}))), false.into());
    assert!(ask(UPLOAD, "[ m1 == m2 implies Id(m1) <> Id(m2) ]", &[("writes", "true")], &host).is_empty());
    let seen = host.0.1.lock();
    assert_eq!(seen.iter().map(|request| &*request.method).collect::<Vec<_>>(), ["POST", "PUT", "DELETE"]);
    assert!(seen.iter().all(|request| request.must_finish));
}

#[test]
fn a_total_that_the_pages_contradict_is_not_trusted() {
    let (paged, relation) =
        (SEARCH.replace("size = 50", "size = 4"), "[ Customer(m2) == 'b' implies Total(m1) == Total(m2) ]");
    for (total, why) in [(json!(0), "counts 0 matches, and gave 4"), (json!("4"), "counts 4 matches, and gave 8")] {
        let miscounts = Server::new(|request, _| {
            let offset: usize = request.url.split(['=', '&']).nth(1).unwrap().parse().unwrap();
            answer(200, json!({"hits": Vec::from_iter(offset..offset + 4), "total": total}))
        });
        all_are(&ask(&paged, relation, &[], &miscounts), Status::Error, why);
    }
}

#[test]
fn repeated_ids_do_not_make_a_result_whole() {
    let (paged, relation) =
        (SEARCH.replace("size = 50", "size = 4"), "[ Customer(m2) == 'b' implies Total(m1) == Total(m2) ]");
    let unlimited = paged.replace(r#", limit = "{model.limit}""#, "").replace(r#"["weight""#, r#"["limit", "weight""#);
    for definition in [&paged, &unlimited, &unlimited.replace(r#"total = "total", "#, "")] {
        let ignores_offset = Server::new(|_, _| hits(0..4));
        all_are(&ask(definition, relation, &[], &ignores_offset), Status::Error, "truncated: page 2 only repeats");
        assert_eq!(ignores_offset.1.lock().len(), 2);
    }
    for (definition, why) in [(&paged, "9 distinct ids in 10 items"), (&unlimited, "99 distinct ids in 100 items")] {
        let overlaps = Server::new(|request, _| {
            let offset: usize = request.url.split(['=', '&']).nth(1).unwrap().parse().unwrap();
            hits((offset..offset + size(request)).map(|id| id - usize::from(offset > 0)))
        });
        all_are(&ask(definition, relation, &[], &overlaps), Status::Error, why);
    }
}

#[test]
fn numbers_that_lose_digits_are_not_compared() {
    let body = br#"{"hits": [18446744073709551617], "total": 1}"#;
    let server = Server::new(|_, _| HttpResponse { body: body.into(), ..answer(200, json!("")) });
    all_are(&ask(SEARCH, FEWER, &[], &server), Status::Error, "too large to compare exactly");

    let folder = Folder::shop();
    for (output, given) in [("Id", json!(2e19)), ("Found", json!("[2e19]")), ("Total", json!(u64::MAX))] {
        let program = folder.program("", &format!("[ Limit(m1) > Limit(m2) implies {output}(m1) == {output}(m2) ]"));
        all_are(&folder.run(&program.unwrap(), &[], |_| json!({output: given})), Status::Error, "too large");
    }
}

#[test]
fn a_definitions_paths_must_be_in_the_meta_model() {
    let folder = Folder::shop();
    let program = folder.program("", FEWER).unwrap();
    let plan = |definition: &str| {
        Plan::new(&program, &folder.processor(definition, &[("url", "http://api.invalid")])).map(drop)
    };
    let when = |condition: &str| SEARCH.replace("outputs =", &format!("when = {{ {condition} }}\noutputs ="));
    plan(&when("'items.1.eClass' = 'Gift', speed = 'SLOW', 'favourite.price' = 5")).unwrap();
    folder.write("rows.csv", "who,Found\nAda,[]\n");
    for (definition, complaint) in [
        (
            SEARCH.replace("model.limit", "model.limt"),
            ":9:75: in `model.limt`, the meta-model has no `limt` there; did",
        ),
        (SEARCH.replace("model.customer", "model.bonus.customer"), "no `customer` there"),
        (SEARCH.replace("model.customer", "model.items.price"), "`price` follows a list"),
        (when("'bonus.eClass' = 'Gfit'"), "no class `Gfit`"),
        (when("speed = 'SLWO'"), "Speed has no literal `SLWO`"),
        (
            "settings.url = ''\nreplay = { file = 'rows.csv', match.who = '{model.custmer}' }".into(),
            "did you mean `customer`?",
        ),
    ] {
        says(&plan(&definition).unwrap_err(), complaint);
    }
}

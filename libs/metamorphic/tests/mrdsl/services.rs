//! The built-in definitions, with answers that have the shapes of the services' own.

use std::time::{Duration, Instant};

use relaylab_damage::{fuzz, fuzz_text};
use serde_json::json;

use super::*;

const SEARCH: &str = r#""eClass": "SearchVideo", "query": "q""#;
const UPLOAD: &str = r#""eClass": "UploadVideo", "localPath": "video.ecore", "video": {"Title": "t"}"#;
const UPDATE: &str = r#""eClass": "UpdateVideo", "video": {"Id": "7", "Title": "t"}"#;

/// A program whose one model has this request.
fn program(folder: &Folder, request: &str) -> Program {
    let ecore = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../test-packs/video-api/video.ecore");
    folder.write("video.ecore", &std::fs::read_to_string(ecore).unwrap());
    folder.write("models/m.json", &format!(r#"{{"eClass": "VideoAPITest", "request": {{{request}}}}}"#));
    let relation = match request {
        SEARCH => "Order(m1) <> Order(m2) implies NVideos(m1) == NVideos(m2)",
        _ => "m1 == m2 implies OutputVideoTitle(m1) == OutputVideoTitle(m2)",
    };
    let text = format!(
        "metamodel 'video.ecore' with m1, m2 models 'models' Features {{ context SearchVideo def: Order: String = orderType }} \
         output Features {{ NVideos: Long OutputVideoTitle: String }} MetamorphicRelations {{ [ {relation} ] }}"
    );
    load(&folder.write("video.gotten", &text)).unwrap()
}

/// The host is a closure, so nothing goes to the address.
fn processor(service: &str) -> Processor {
    let settings = [("url", "http://api.invalid"), ("writes", "true"), ("concurrency", "1"), ("follow_ups", "2")];
    let settings = settings.map(|(name, value)| (name.into(), value.into()));
    Definition::load(service, Path::new("")).unwrap().with(settings.into()).unwrap()
}

fn ask(service: &str, request: &str, host: &dyn Host) -> Vec<Verdict> {
    let folder = Folder::empty();
    run(&program(&folder, request), &processor(service), host)
}

fn with(headers: &[(&str, &str)], response: HttpResponse) -> HttpResponse {
    HttpResponse { headers: headers.iter().map(|&(name, value)| (name.into(), value.into())).collect(), ..response }
}

fn google_error(status: u16, reason: &str, limit: &str) -> HttpResponse {
    let message = format!("Quota exceeded for limit '{limit}' of service 'youtube.googleapis.com'");
    let error = json!({"error": {"code": status, "message": message, "errors": [{"reason": reason}]}});
    with(&[("retry-after", "0")], answer(status, error))
}

/// Either service's only page.
fn page() -> HttpResponse {
    answer(200, json!({"items": [{"id": {"videoId": "7"}}], "data": [{"uri": "/videos/7"}], "total": 1}))
}

#[test]
fn a_spent_quota_is_not_asked_again() {
    let vimeo_error = |body: &str| HttpResponse { body: body.into(), ..answer(403, json!("")) };
    for (service, request, response) in [
        ("youtube", SEARCH, google_error(403, "quotaExceeded", "")),
        ("youtube", SEARCH, google_error(429, "rateLimitExceeded", "Search Queries per day")),
        ("youtube", UPLOAD, google_error(429, "rateLimitExceeded", "Video Uploads per day")),
        ("youtube", UPLOAD, google_error(400, "uploadLimitExceeded", "")),
        ("vimeo", UPLOAD, vimeo_error(r#"{"error_code":4101}"#)),
        ("vimeo", UPLOAD, vimeo_error("{\n    \"error_code\": 4102\n}")),
    ] {
        let server = Server::new(|_, _| response.clone());
        all_are(&ask(service, request, &server), Status::Error, "quota is used up");
        assert_eq!(server.1.lock().len(), 1);
    }
}

#[test]
fn nothing_is_deleted_without_an_id() {
    for (status, why) in [(400, "answered 400 to POST"), (200, "did not say what")] {
        let server = Server::new(|_, _| with(&[("location", "http://api.invalid/session")], answer(status, json!({}))));
        all_are(&ask("youtube", UPLOAD, &server), Status::Error, why);
        assert!(server.1.lock().iter().all(|request| request.method != "DELETE"));
    }
}

#[test]
fn youtubes_rate_limits_are_waited_out_whatever_their_status() {
    for (status, reason) in [(429, "rateLimitExceeded"), (403, "rateLimitExceeded"), (403, "userRateLimitExceeded")] {
        let busy = google_error(status, reason, "Queries per minute");
        let server = Server::new(|_, before| if before == 0 { busy.clone() } else { page() });
        all_are(&ask("youtube", SEARCH, &server), Status::Passed, "");
    }
    let server = Server::new(|_, _| google_error(403, "forbidden", ""));
    all_are(&ask("youtube", SEARCH, &server), Status::Error, "answered 403");
    assert!(server.1.lock().len() < 6);
}

#[test]
fn vimeos_reset_is_a_time_on_its_own_clock() {
    for (date, reset, least) in [
        ("Fri, 01 Jan 2100 00:00:00 GMT", "2100-01-01T00:00:00.1+00:00", 100),
        ("Sat, 01 Jan 2000 00:00:00 GMT", "2000-01-01T00:00:00.1+00:00", 100),
        // It is given in whole seconds, so it may seem to have come already.
        ("Sat, 01 Jan 2000 00:00:00 GMT", "2000-01-01T00:00:00+00:00", 1000),
    ] {
        let busy = with(&[("date", date), ("x-ratelimit-reset", reset)], answer(429, json!({})));
        let times = Mutex::new(Vec::new());
        let server = Server::new(|_, before| {
            times.lock().push(Instant::now());
            if before == 0 { busy.clone() } else { page() }
        });
        all_are(&ask("vimeo", SEARCH, &server), Status::Passed, "");
        let times = times.lock();
        assert!(times[1] - times[0] >= Duration::from_millis(least), "{reset}");
    }
}

#[test]
fn vimeo_is_asked_for_just_the_fields_that_are_read() {
    let video =
        json!({"uri": "/videos/7", "name": "t", "description": "d", "upload": {"upload_link": "http://tus.invalid/7"}});
    let server = Server::new(|request, _| match (&request.body, request.url.split_once("?fields=")) {
        (Body::File(path), _) => {
            with(&[("upload-offset", &path.metadata().unwrap().len().to_string())], answer(204, json!("")))
        }
        (_, Some((_, fields))) => answer(200, fields.split("%2C").map(|name| (name, video[name].clone())).collect()),
        _ => answer(if request.method == "DELETE" { 204 } else { 400 }, json!("")),
    });
    for request in [UPLOAD, UPDATE] {
        all_are(&ask("vimeo", request, &server), Status::Passed, "");
    }
    assert_eq!(server.1.lock().last().unwrap().body, Body::Json(json!({"description": "d", "name": "t"}).to_string()));
}

#[test]
fn an_update_on_youtube_repeats_all_that_it_would_clear() {
    let snippet = json!({"title": "t", "description": "d", "tags": ["a"], "categoryId": "22",
        "defaultLanguage": "es", "defaultAudioLanguage": "en"});
    let video = json!({"id": "7", "snippet": snippet});
    let server = Server::new(|request, _| match &request.body {
        Body::Json(sent) if sent.parse::<Json>().unwrap() == video => answer(200, video.clone()),
        Body::Json(_) => answer(400, json!("")),
        _ => answer(200, json!({"items": [video]})),
    });
    all_are(&ask("youtube", UPDATE, &server), Status::Passed, "");
}

#[test]
fn damaged_answers() {
    let folder = Folder::empty();
    let (program, processor) = (program(&folder, SEARCH), processor("vimeo"));
    let passes = |response: HttpResponse| {
        let verdicts = run(&program, &processor, &Server::new(|_, _| response.clone()));
        verdicts.iter().all(|verdict| verdict.status == Status::Passed)
    };
    let body = r#"{"total":2,"paging":{"next":null},"data":[{"uri":"/videos/7"},{"uri":8}]}"#;
    fuzz("a page of results", body, |body| passes(HttpResponse { body: body.into(), ..page() }));
    // A wait of over five minutes ends the run, and a shorter one would hold this test up.
    fuzz_text("a date", "Fri, 01 Jan 2100 00:00:00 GMT", |date| {
        passes(with(&[("date", date), ("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "4102444800")], page()))
    });
}

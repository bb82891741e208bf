//! How fast follow-ups are derived, and how close concurrent requests come to a rate limit.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use relaylab_e2e::{Lab, repository};

use super::timing::{medians, time_run};
use super::{Row, Settings};

const PROGRAM: &str = r#"metamodel video "video.ecore" with m1, m2 models "models"
input Features { context SearchVideo def: MaxResults: Int }
output Features { NVideos: Long }
MetamorphicRelations { Limit = [ MaxResults(m1) > MaxResults(m2) and MaxResults(m2) > 0 implies NVideos(m1) >= NVideos(m2) ] }"#;
/// Of each source, by default.
const FOLLOW_UPS: u64 = 4;

pub fn measure(settings: &Settings) -> Result<Vec<Row>> {
    let (lab, mut rows) = (Lab::default(), Vec::new());
    for sources in [30, 3000].map(|full| settings.size(full)) {
        let (file, pairs) = (pack(&lab, sources, "")? + "/limit.gotten", sources * FOLLOW_UPS);
        let check = || {
            let began = Instant::now();
            lab.harness(&["check", &file]).exits(0).says(&format!(" {pairs} derived pairs"));
            Ok(began.elapsed())
        };
        let [time] = medians(settings, [&check])?;
        rows.push(Row::time(&format!("`harness check`, deriving {pairs} follow-ups of {sources} searches"), time));
    }
    let sources = settings.size(30);
    let (pairs, requests) = (sources * FOLLOW_UPS, sources * (FOLLOW_UPS + 1));
    let packs = ["", "concurrency = 1", "rate = '10/100ms'"].map(|setting| pack(&lab, sources, setting));
    let [Ok(free), Ok(serial), Ok(limited)] = packs else { anyhow::bail!("cannot write the packs") };
    let run = |pack: &str| time_run(&lab, pack, &[], pairs);
    let [free, serial, limited] = medians(settings, [&|| run(&free), &|| run(&serial), &|| run(&limited)])?;
    let least = Duration::from_millis(100 * ((requests - 1) / 10));
    ensure!(limited >= least, "{requests} requests took {limited:?}, which the rate limit does not allow");
    let work = format!("{pairs} pairs, {requests} requests that take 20 ms");
    rows.push(Row::peer(&work, free, "one at a time", serial));
    rows.push(Row::baseline(
        &format!("{work}, at most 10 in 100 ms"),
        limited,
        "the least that the limit allows",
        least,
    ));
    Ok(rows)
}

/// The example's meta-model and server, with searches that each need one page and share none.
fn pack(lab: &Lab, sources: u64, setting: &str) -> Result<String> {
    let read = |file: &str| std::fs::read_to_string(repository().join("test-packs/video-api").join(file));
    let manifest = format!(
        "[[server]]\nname = 'videos'\ntype = 'http'\nscript = 'videos.js'\ndelay = '20ms'\n[[test]]\nname = 'u'\n\
         relations = 'limit.gotten'\nprocessor = 'youtube'\n[test.settings]\nurl = '{{server.videos}}/none'\n{setting}"
    );
    let name = format!("relations-{}", fastrand::u64(..));
    for number in 0..sources {
        let request =
            serde_json::json!({"eClass": "SearchVideo", "query": number.to_string(), "maxResults": 30 + number % 20});
        lab.write(
            &format!("{name}/models/{number}.json"),
            serde_json::json!({"eClass": "VideoAPITest", "request": request}).to_string(),
        );
    }
    let files =
        [("limit.gotten", PROGRAM), ("video.ecore", &read("video.ecore")?), ("videos.js", &read("server/videos.js")?)];
    Ok(lab.pack(&name, &manifest, &files))
}

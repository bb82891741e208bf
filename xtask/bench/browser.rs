//! Script tests in a connected browser, beside a bare page that loads and calls the same functions.

use std::time::Instant;

use anyhow::{Result, ensure};
use relaylab_browser::{Browser, Options};
use relaylab_e2e::{ENROLL_TOKEN, Lab};

use super::timing::{medians, time_run};
use super::{Row, Settings};

const BARE_PAGE: &str = "<script>
var passed = 0, assert = { strictEqual: function (a, b) { if (a !== b) throw new Error(); } };
function test(name, body) { body(); passed++; }
</script><script src='sums/sums.js'></script>";

pub fn measure(settings: &Settings) -> Result<Vec<Row>> {
    let (lab, tests) = (Lab::start(&[], &[]), settings.size(2000));
    let browser = Browser::launch(&Options::default())?;
    browser.open(&format!("{}/?enroll={ENROLL_TOKEN}&name=bench", lab.web_url))?;
    lab.await_state("bench", "idle");
    let case = |n| format!("test('sum {n}', function () {{ assert.strictEqual({n} + 1, {}); }});\n", n + 1);
    let script: String = (0..tests).map(case).collect();
    let pack = lab.pack("sums", "[[test]]\nname = 'sums'\nscript = 'sums.js'", &[("sums.js", &script)]);
    let (page, url) = (browser.open("about:blank")?, format!("file://{}", lab.write("bare.html", BARE_PAGE)));
    let bare = || {
        let began = Instant::now();
        page.navigate(&url)?;
        ensure!(page.evaluate("passed")? == tests, "the bare page did not pass {tests} tests");
        Ok(began.elapsed())
    };
    let [ours, bare] = medians(settings, [&|| time_run(&lab, &pack, &[], tests), &bare])?;
    Ok(vec![Row::baseline(&format!("{tests} script tests in a connected browser"), ours, "a bare page", bare)])
}

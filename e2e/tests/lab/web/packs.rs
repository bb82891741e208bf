//! The project's own packs.

use relaylab_browser::Key;
use relaylab_e2e::{repository, until};

use super::*;

fn pack(name: &str) -> String {
    repository().join("test-packs").join(name).display().to_string()
}

#[test]
#[ignore = "needs Chromium"]
fn smoke_passes_without_promise_and_fetch() {
    let tv = Tv::prepared(&[ONE_PROCESS], "delete window.Promise; delete window.fetch;");
    let output = tv.lab.report(&["run", &pack("smoke"), "--device", "tv"]).exits(0);
    assert_eq!(output.result("bundle/a 4 MiB file arrives whole")["status"], "passed");
    output.explains("timers/promises settle before timers", "no Promise").explains("storage", "cannot execute");
}

#[test]
#[ignore = "needs Chromium"]
fn web_platform_passes_and_skips_what_needs_a_secure_context() {
    let tv = Tv::start(&[]);
    let test = "secure/crypto.subtle computes a digest";
    tv.lab.report(&["run", &pack("web-platform")]).exits(0).explains(test, "secure context");
    let on_loopback = Lab::default().report(&["run", &pack("web-platform"), "--browser"]).exits(0);
    assert_eq!(on_loopback.result(test)["status"], "passed");
}

#[test]
#[ignore = "needs Chromium"]
fn interactive_tests_get_the_remotes_keys() {
    let tv = Tv::start(&["--autoplay-policy=no-user-gesture-required"]);
    let mut harness = tv.lab.spawn("harness", &["run", &pack("interactive")], "harness.log");
    let keys = "remote/arrows, OK and Back";
    for number in 1..=8 {
        let open = || tv.lab.json(&["prompts"]).get(0).filter(|prompt| prompt["id"] == number).cloned();
        if until("the next prompt", open)["test"] == keys {
            [37, 38, 39, 40, 13, 461].iter().for_each(|code| tv.page.press_key(&Key::with_code(*code)).unwrap());
        }
        tv.lab.harness(&["answer", &number.to_string(), "passed"]).exits(0);
    }
    assert_eq!(harness.exit_code(), Some(1));
    let output = tv.lab.report(&["show"]).explains("remote/colour keys", "never arrived: Red");
    assert_eq!((output.count("passed"), &output.result(keys)["status"]), (5, &json!("passed")), "{output}");
}

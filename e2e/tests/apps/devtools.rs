//! A browser that is reached at its debug port, as a TV is.

use relaylab_browser::{Browser, Page};
use relaylab_e2e::Lab;

use super::{assert_the_dialog_is_always_handled, example_pack};

const HOME: &str = "data:text/html,launcher";

/// Answers with the browser, its page, and the settings of a unit that drives it.
fn tv(lab: &Lab) -> (Browser, Page, String) {
    let (browser, page, address) = lab.debugged_browser(HOME);
    (browser, page, format!("driver = 'devtools'\naddress = '{address}'"))
}

#[test]
#[ignore = "needs Chromium"]
fn a_dialog_at_a_random_moment_is_always_handled() {
    let lab = Lab::default();
    let (_browser, _page, settings) = tv(&lab);
    assert_the_dialog_is_always_handled(&lab, &settings);
}

#[test]
#[ignore = "needs Chromium"]
fn a_halt_fails_its_unit_and_the_tv_is_left_as_it_was() {
    let lab = Lab::default();
    let (_browser, page, settings) = tv(&lab);
    let tests = format!(
        "[[test]]\nname = 'halt'\nscenario = 'halt.xml'\napp = 'app/index.html?fault=halt'\n{settings}\n\
         [[test]]\nname = 'play'\nscenario = 'flows/play.xml'\n{settings}\n\
         [[test]]\nname = 'off'\nscenario = 'flows/play.xml'\ndriver = 'devtools'\naddress = '{closed}'",
        closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
    );
    let pack = example_pack(
        &lab,
        &tests,
        &[("halt.xml", "<scenario><key name='right' times='3'/><key name='ok'/></scenario>")],
    );
    let output = lab.report(&["run", &pack]).has(&["failed halt", "passed play", "error off"]);
    output.explains("halt", "the app has halted").explains("off", "cannot reach the debug port");
    page.wait_for(&format!("location.href === '{HOME}' && !window.relaylabProbe")).unwrap();
}

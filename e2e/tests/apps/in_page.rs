//! The in-page driver: a browser that has joined the lab, with no debug port.

use relaylab_browser::{Browser, Options, Page};
use relaylab_e2e::{ENROLL_TOKEN, Lab, Output, Process, until};

use super::{assert_the_dialog_is_always_handled, example, example_pack};

const SERVER: &str = "
import http.server, ssl, sys
class Strict(http.server.SimpleHTTPRequestHandler):
    def end_headers(self):
        if len(sys.argv) > 2:
            self.send_header('Content-Security-Policy', \"default-src 'self'; img-src data:\")
        super().end_headers()
server = http.server.ThreadingHTTPServer(('127.0.0.1', 0), lambda *args: Strict(*args, directory=sys.argv[1]))
if len(sys.argv) > 2:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[2], sys.argv[3])
    server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, 'is the port', flush=True)
server.serve_forever()
";

/// Answers with its port.
fn serve(lab: &Lab, arguments: &[&str]) -> (Process, String) {
    let mut server = Process::spawn(lab.command("python3").args(["-c", SERVER]).args(arguments), &lab.path("site.log"));
    let port = server.await_output("is the port").split(' ').next().unwrap().to_owned();
    (server, port)
}

fn join(lab: &Lab) -> (Browser, Page) {
    let arguments = vec!["--autoplay-policy=no-user-gesture-required".into(), "--no-proxy-server".into()];
    let browser = Browser::launch(&Options { arguments, ..Options::default() }).unwrap();
    let page = browser.open(&format!("{}/?enroll={ENROLL_TOKEN}&name=tv", lab.web_url)).unwrap();
    lab.await_state("tv", "idle");
    (browser, page)
}

fn await_the_bookmark(lab: &Lab, page: &Page) {
    page.wait_for(&format!("location.href === '{}/' && /Ready/.test(document.body.innerText)", lab.web_url)).unwrap();
    until("the TV to be idle", || (lab.device("tv")["state"] == "idle").then_some(()));
}

#[test]
#[ignore = "needs Chromium, Python and OpenSSL"]
fn an_https_app_passes_through_both_drivers_and_the_tv_comes_back_as_itself() {
    let mut lab = Lab::start(&[], &[]);
    let certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem -out cert.pem -subj /CN=app \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    Output::of(lab.command("openssl").args(certify.split_whitespace())).exits(0);
    let (_server, port) = serve(&lab, &[&example("app"), "cert.pem", "key.pem"]);
    let trusting =
        format!("#!/bin/sh\nexec {} --ignore-certificate-errors \"$@\"\n", relaylab_browser::find().unwrap().display());
    lab.env.insert("RELAYLAB_BROWSER".into(), lab.write("browser", trusting));
    Output::of(lab.command("chmod").args(["+x", "browser"])).exits(0);
    lab.start_agent("host", &[]);
    lab.await_state("host", "idle");
    let (_browser, page) = join(&lab);
    let unit = |name: &str| {
        format!(
            "[[test]]\nname = '{name}'\ndriver = '{name}'\nscenario = 'flows/*.xml'\napp = 'https://127.0.0.1:{port}/'\n"
        )
    };
    let pack = example_pack(&lab, &(unit("chromium") + &unit("in-page")), &[]);

    let untrusted = lab.report(&["run", &pack, "--test", "in-page/play"]).exits(3);
    untrusted.explains("in-page/play", "the relay cannot reach https://127.0.0.1");
    lab.relay().kill();
    lab.env.insert("SSL_CERT_FILE".into(), lab.path("cert.pem").display().to_string());
    lab.start_relay();
    let all = ["passed chromium/browse", "passed chromium/play", "passed in-page/browse", "passed in-page/play"];
    lab.report(&["run", &pack, "--role", "tv=tv"]).exits(0).has(&all);
    await_the_bookmark(&lab, &page);
    let script = lab.pack("s", "[[test]]\nname = 's'\nscript = 's.js'", &[("s.js", "test('t', function () {});")]);
    lab.report(&["run", &script, "--device", "tv"]).exits(0);
    assert_eq!(lab.json(&["devices"]).as_array().unwrap().len(), 2);
}

#[test]
#[ignore = "needs Chromium and Python"]
fn an_app_may_include_the_script_itself_and_go_from_page_to_page() {
    let lab = Lab::start(&[], &["host"]);
    let (_browser, page) = join(&lab);
    let script = format!("<script src='{}/relaylab-driver.js'></script>", lab.web_url);
    lab.write("site/a.html", format!("{script}<a id=next href=b.html>next</a><script>next.focus()</script>"));
    lab.write("site/b.html", format!("{script}<input id=word autofocus><p id=copy></p><script>word.oninput = () => copy.textContent = word.value</script>"));
    let (_server, port) = serve(&lab, &["site"]);
    let tests = format!(
        "secrets = ['pin']\n[[test]]\nname = 't'\nscenario = '*.xml'\ndriver = 'in-page'\nproxy = false\napp = 'http://127.0.0.1:{port}/a.html'"
    );
    let files = [
        (
            "pages.xml",
            "<scenario><key name='ok'/><check screen='/b.html' focus='#word'/><text>Zoë</text><check text='Zoë'/></scenario>",
        ),
        ("network.xml", "<scenario><simulate event='network-lost'/></scenario>"),
        ("secret.xml", "<scenario><text>${pin}</text></scenario>"),
    ];
    lab.harness(&["devices", "trust", "host"]).exits(0);
    let output = lab.report(&["run", &lab.pack("p", &tests, &files), "--secret", "pin=73519"]);
    let output = output.has(&["passed t/pages", "error t/network", "error t/secret"]);
    output.explains("t/network", "that takes a debug port").explains("t/secret", "cannot use a secret");
    await_the_bookmark(&lab, &page);
}

#[test]
#[ignore = "needs Chromium"]
fn a_dialog_at_a_random_moment_is_always_handled() {
    assert_the_dialog_is_always_handled(&Lab::default(), "driver = 'in-page'");
}

#[test]
#[ignore = "needs Chromium"]
fn an_exploration_says_what_it_could_not_check() {
    let lab = Lab::default();
    let tests =
        "[[test]]\nname = 'e'\nexplore = 'app/index.html?fault=lost-focus'\ndriver = 'in-page'\nkeys = 'arrows'";
    let output = lab.report(&["run", &example_pack(&lab, tests, &[]), "--artifacts", "out"]).exits(1);
    assert_eq!([output.count("failed"), output.count("skipped")], [1, 1], "{output}");
    output.explains("e/lost-focus", "right on #home-ember").explains("e/black-screen", "not checked");
    assert!(lab.read("out/local/e/map.svg").contains("Paper Moons"));
    assert!(lab.read("out/local/e/faults/1-lost-focus.xml").contains(r#"<check focus="*"/>"#));
}

#[test]
#[ignore = "needs Chromium"]
fn a_page_that_is_missing_or_too_large_does_not_strand_the_tv() {
    let lab = Lab::start(&[], &["host"]);
    let (_browser, page) = join(&lab);
    let files = [
        ("large.html", &*" ".repeat((16 << 20) + 1)),
        ("large.xml", "<scenario app='large.html'><key name='ok'/></scenario>"),
        ("link.html", "<a id=next href=missing.html>next</a><script>next.focus()</script>"),
        ("link.xml", "<scenario app='link.html' timeout='0ms'><key name='ok'/><check focus='#next'/></scenario>"),
    ];
    let pack = lab.pack("p", "[[test]]\nname = 't'\nscenario = '*.xml'\ndriver = 'in-page'", &files);
    lab.report(&["run", &pack]).has(&["error t/large", "failed t/link"]).explains("t/large", "16 MiB");
    await_the_bookmark(&lab, &page);
}

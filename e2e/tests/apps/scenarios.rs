//! Scenarios in a local Chromium, from the command line.

use relaylab_e2e::{Lab, Output, binary};

use super::{example, example_pack};

#[test]
#[ignore = "needs Chromium"]
fn the_example_pack_passes_through_each_web_driver() {
    let lab = Lab::default();
    let output = lab.report(&["run", &example("")]).exits(0);
    for test in ["chromium/play", "chromium/browse", "in-page/play", "in-page/browse", "platform", "explore/model"] {
        assert_eq!(output.result(test)["status"], "passed", "{output}");
    }
    assert_eq!(output.result("in-page/play")["measurements"][0]["name"], "start");
}

#[test]
#[ignore = "needs Chromium"]
fn a_failure_shows_where_and_what_with_a_screenshot() {
    let lab = Lab::default();
    lab.write(
        "é flows/part.xml",
        "<scenario>\n<key name='${key}'/>\n<check focus='#search' timeout='100ms'/></scenario>",
    );
    let file =
        lab.write("é flows/lone.xml", "<scenario log='lone.log'><log>hello</log><include file='part.xml'/></scenario>");
    let run = [
        "run",
        &file,
        "--app",
        &example("app/index.html"),
        "--set",
        "key=down",
        "--html",
        "r.html",
        "--artifacts",
        "out",
    ];
    let output = lab.report(&run).exits(1).has(&["failed lone"]);
    let output = output
        .explains("lone", r#"part.xml:3: expected focus #search within 100ms; saw screen "home", focus #library"#);
    output.explains("lone", "lone.xml:1\nLast steps:").explains("lone", "part.xml:2: <key name='${key}'/>");
    assert!(lab.read("out/local/lone/lone.log").contains("hello") && lab.path("out/local/lone/failure.jpg").exists());
    assert!(lab.read("r.html").contains(r#"src="data:image/jpeg;base64,/9j/"#));
}

#[test]
#[ignore = "needs Chromium"]
fn steps_wait_for_late_work_and_what_cannot_be_caused_is_an_error() {
    let lab = Lab::default();
    // Until its timer and its request are done, it drops keys.
    let page = "<p id=a class=on>a<p id=b>b<p id=c>c<script>var busy, at = 0, all = document.querySelectorAll('p');
        onkeydown = function () { if (busy) return; busy = true; setTimeout(function () { fetch('pack.toml').then(function () {
        all[at].className = ''; all[++at].className = 'on'; busy = false; }); }, 200); };</script>";
    let tests = "[[test]]\nname = 't'\nscenario = '*.xml'\napp = 'a.html'";
    let files = [
        ("a.html", page),
        ("late.xml", "<scenario><key name='down' times='2'/><check focus='#c' timeout='0ms'/></scenario>"),
        ("battery.xml", "<scenario><simulate event='battery-low'/></scenario>"),
        ("selector.xml", "<scenario><check hidden='##'/></scenario>"),
    ];
    let output = lab.report(&["run", &lab.pack("p", tests, &files)]).exits(3);
    let output = output.has(&["passed t/late", "error t/battery", "error t/selector"]);
    output.explains("t/battery", "does not call navigator.getBattery()").explains("t/selector", "not a valid selector");
}

#[test]
#[ignore = "needs Chromium"]
fn a_key_that_only_works_a_video_has_changed_the_app_once_it_has_settled() {
    let lab = Lab::default();
    let page = "<video src=app/clip.webm loop autoplay muted></video><script>var clip = document.querySelector('video');
        clip.onplaying = function () { document.body.append('ready'); };
        onkeydown = function (key) { if (key.keyCode == 37) clip.currentTime = 0; else clip.volume = clip.volume < 1 ? 1 : 0.5; };
        </script>";
    let press = |key| format!("<key name='{key}'/><check changed='true' timeout='0ms'/>");
    let steps = ["left", "right"].map(press).concat();
    let scenario = format!("<scenario><check text='ready'/><repeat times='100'>{steps}</repeat></scenario>");
    let tests = "[[test]]\nname = 't'\nscenario = 'a.xml'\napp = 'a.html'";
    lab.harness(&["run", &super::example_pack(&lab, tests, &[("a.html", page), ("a.xml", &scenario)])]).exits(0);
}

#[test]
fn mistakes_are_found_before_the_run() {
    let lab = Lab::default();
    let file = lab.write("bad.xml", "<scenario>\n  <key name='dwon'/>\n</scenario>");
    for command in ["check", "run"] {
        lab.harness(&[command, &file]).exits(2).says("bad.xml:2:3: `name`: unknown key `dwon`");
    }
    lab.harness(&["check", &example("flows/play.xml")]).exits(0).says("in 3 files");
    let mistakes = [
        ("scenario = 'flows/play.xml'\napp = 'app/indx.html'", "did you mean `app/index.html`?"),
        ("scenario = 'parts/clip.xml'", "needs an `app`"),
        ("scenario = 'flows/play.xml'\ndriver = 'devtools'", "needs address"),
        ("scenario = 'flows/play.xml'\nroles = { tv = 'a' }", "need driver = \"in-page\""),
        ("explore = 'app/index.html'\nkeys = 'arows'", "unknown key `arows`"),
        ("explore = '${site}'", "there is no property `site`"),
    ];
    for (settings, message) in mistakes {
        lab.harness(&["check", &example_pack(&lab, &format!("[[test]]\nname = 't'\n{settings}"), &[])])
            .exits(2)
            .says(message);
    }
}

#[test]
#[ignore = "needs xmllint"]
fn the_schema_accepts_the_examples_and_refuses_a_wrong_key() {
    let lab = Lab::default();
    let schema = lab.write("s.xsd", lab.harness(&["schema"]).exits(0).stdout);
    let validate =
        |files: &[String]| Output::of(lab.command("xmllint").args(["--noout", "--schema", &schema]).args(files));
    validate(&["flows/play.xml", "flows/browse.xml", "platform.xml", "kiosk.xml"].map(example)).exits(0);
    validate(&[lab.write("bad.xml", "<scenario><key name='dwon'/></scenario>")]).exits(3);
}

#[test]
#[ignore = "needs Chromium and Python"]
fn recorded_keys_become_a_scenario_that_passes() {
    const TYPIST: &str = r#"
import os, pty, sys, termios, time
child, terminal = pty.fork()
if not child:
    os.execv(sys.argv[1], sys.argv[1:])
heard = b""
for count, key in enumerate([b"\x1b[B", b"\x1b[B", b"i", b"c", b"\x1b[C", b"\r", b"\x7f", b"\x03"], 1):
    while heard.count(b"screen ") < count:
        heard += os.read(terminal, 4096)
    while termios.tcgetattr(terminal)[3] & termios.ICANON:
        time.sleep(0.01)
    os.kill(child, 15) if key == b"\x03" and "term.xml" in sys.argv else os.write(terminal, key)
status = os.waitpid(child, 0)[1]
assert termios.tcgetattr(terminal)[3] & termios.ICANON
sys.exit(os.waitstatus_to_exitcode(status))
"#;
    let lab = Lab::default();
    let record = ["record", &example("app/index.html"), "--headless", "-o", "r.xml"];
    for record in [record, record.map(|word| if word == "r.xml" { "term.xml" } else { word })] {
        Output::of(lab.command("python3").args(["-c", TYPIST]).arg(binary("harness")).args(record)).exits(0);
    }
    let recorded = lab.read("r.xml");
    assert_eq!(lab.read("term.xml"), recorded);
    assert!(
        recorded.contains("<text>ic</text>") && recorded.contains(r##"<check screen="player" focus="#pause"/>"##),
        "{recorded}"
    );
    lab.report(&["run", "r.xml"]).exits(0).has(&["passed r"]);
    lab.harness(&record).exits(2).says("r.xml is there already");
}

#[test]
#[ignore = "needs Chromium"]
fn nothing_passes_that_a_viewer_would_not_see_and_no_secret_is_pictured() {
    let lab = Lab::default();
    let page = "<div style='opacity: 0'><p>Saved</p></div><div id=list><p>a</p></div><input id=pin>
        <script>onkeydown = function (event) { if (event.key == 'Enter') pin.focus(); else list.innerHTML = '<p>a</p>'; };</script>";
    let steps = [
        ("clear", "<check text='Saved'/>"),
        ("redrawn", "<key name='down'/><check changed='true'/>"),
        ("untouched", "<check changed='true'/>"),
        ("untyped", "<text>news</text>"),
        ("unfocused", "<check not-focus='#pin'/>"),
        ("secret", "<key name='ok'/><text>${pin}</text><check text='Welcome'/>"),
    ];
    let pack = lab.pack(
        "p",
        "secrets = ['pin']\n[[test]]\nname = 't'\nscenario = '*.xml'\napp = 'a.html'",
        &[("a.html", page)],
    );
    for (name, steps) in steps {
        lab.write(&format!("p/{name}.xml"), format!("<scenario timeout='0ms'>{steps}</scenario>"));
    }
    let output = lab.report(&["run", &pack, "--secret", "pin=73519", "--artifacts", "out"]).exits(1);
    assert_eq!(output.count("failed"), 6, "{output}");
    output.explains("t/untyped", "nothing took the text").explains("t/secret", "Welcome");
    let pictures = Output::of(lab.command("find").args(["out", "-name", "failure.jpg"])).stdout;
    assert!(pictures.contains("untyped") && !pictures.contains("secret"), "{pictures}");
}

#[test]
#[ignore = "needs Chromium"]
fn checks_see_into_shadow_roots_fields_and_elements_without_a_box() {
    let lab = Lab::default();
    let page = "<meta charset=utf-8><div id=bare style='display: contents'>Loose</div>
        <div id=wrapper style='display: contents'><p>Wrapped</p></div><input value=Typed><input type=password value=Secret>
        <tv-dialog><template shadowrootmode=open><style>/* Styled */</style>
          <div id=alarm style='position: fixed; top: 200px'>Failed <slot></slot></div><p id=gone hidden>Gone</p>
          <div style='opacity: 0'><slot name=faded></slot></div>
        </template><b>Slotted</b><i slot=faded>Faded</i></tv-dialog>
        <tv-clock><template shadowrootmode=open>Noon</template></tv-clock>";
    let texts = ["Loose", "Wrapped", "Typed", "Failed", "Slotted", "Noon"].map(|text| format!("text='{text}'"));
    let views =
        ["#bare", "#wrapper", "#alarm", "tv-dialog", "tv-dialog >>> div"].map(|view| format!("visible='{view}'"));
    let holding = texts.iter().chain(&views).map(|check| format!("<check {check}/>")).collect::<String>();
    let pack = lab.pack("p", "[[test]]\nname = 't'\nscenario = '*.xml'\napp = 'a.html'", &[("a.html", page)]);
    let write = |name: &str, steps: &str| {
        lab.write(&format!("p/{name}.xml"), format!("<scenario timeout='0ms'>{steps}</scenario>"))
    };
    write("holds", &(holding + "<check hidden='#gone'/><check hidden='tv-clock >>> div'/>"));
    for text in ["Secret", "Styled", "Gone", "Faded"] {
        write(text, &format!("<check text='{text}'/>"));
    }
    let output = lab.report(&["run", &pack]).exits(1);
    assert_eq!((output.result("t/holds")["status"].as_str(), output.count("failed")), (Some("passed"), 4), "{output}");
}

#[test]
#[ignore = "needs Chromium"]
fn a_check_fails_where_a_viewer_would_say_no() {
    let lab = Lab::default();
    let cover = |style| format!("<p id=x>Hi</p><div style='position: fixed; inset: 0; {style}'></div>");
    let picture = "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' width='9' height='9'><rect width='9' height='9'/></svg>";
    let player = "<video src=app/clip.webm autoplay muted loop ontimeupdate='x.textContent = this.currentTime + `s`'></video><p id=x>";
    let (visible, hidden) = ("<check visible='#x'/>", "<check hidden='#x'/>");
    let cases = [
        (cover("background: black; opacity: .4"), hidden),
        ("<div id=x style='visibility: hidden'><p style='visibility: visible'>Hi".into(), hidden),
        (cover("background: black; pointer-events: none"), visible),
        (cover("background: linear-gradient(#003, #006)"), visible),
        (format!(r#"<p id=x>Hi</p><img src="{picture}" style='position: fixed; inset: 0; width: 100vmax; height: 100vmax'>"#), visible),
        ("<details><p id=x>Hi".into(), visible),
        ("<p id=x style='clip-path: inset(100%)'>Hi".into(), visible),
        ("<div style='max-height: 0; overflow: hidden'><p>Hi".into(), "<check text='Hi'/>"),
        (player.into(), "<check text='s' timeout='5s'/><key name='ok'/><check changed='true' timeout='700ms'/>"),
        (
            "<p id=x><template shadowrootmode=open><input></template></p><script>x.shadowRoot.firstChild.focus()</script>".into(),
            "<check not-focus='#x'/>",
        ),
    ];
    let units = cases.iter().enumerate().map(|(index, (page, steps))| {
        lab.write(&format!("p/{index}.html"), page);
        lab.write(&format!("p/{index}.xml"), format!("<scenario timeout='0ms'>{steps}</scenario>"));
        format!("[[test]]\nname = 't{index}'\nscenario = '{index}.xml'\napp = '{index}.html'\n")
    });
    let output = lab.report(&["run", &super::example_pack(&lab, &units.collect::<String>(), &[])]);
    assert_eq!(output.count("failed"), cases.len() as u64, "{output}");
}

#[test]
#[ignore = "needs Chromium"]
fn a_title_that_is_cut_inside_an_emoji_is_still_read() {
    let lab = Lab::default();
    lab.write("a.html", r"<button id=a></button><script>a.textContent = 'Film \ud83d...'; a.focus()</script>");
    lab.harness(&["run", &lab.write("a.xml", "<scenario app='a.html'><check focus='#a'/></scenario>")]).exits(0);
}

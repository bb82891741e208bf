//! The explorer's search, on a grid that comes in many kinds.

use std::io::ErrorKind;

use relaylab_e2e::{Lab, Output};
use serde_json::Value;

fn explore(lab: &Lab, query: &str, options: &[&str]) -> Output {
    let page = lab.write("grid.html", include_str!("grid.html"));
    lab.report(&[&["explore", &format!("{page}?{query}")], options].concat())
}

fn views(output: &Output) -> &[Value] {
    output.report["views"].as_array().unwrap_or_else(|| panic!("no model from {output}"))
}

fn added_by(output: &Output, iteration: u64) -> Vec<u32> {
    let added = views(output).iter().filter(|view| view["iteration"] == iteration);
    let mut numbers: Vec<_> = added.map(|view| view["label"].as_str().unwrap()[1..].parse().unwrap()).collect();
    numbers.sort();
    numbers
}

#[test]
#[ignore = "needs Chromium"]
fn three_iterations_on_four_columns_add_the_views_of_the_paper() {
    let lab = Lab::default();
    let limited =
        explore(&lab, "rows=6", &["--keys", "arrows", "--iterations", "3"]).exits(0).says("limit of iterations");
    assert_eq!(views(&limited).len(), 10);
    for output in [limited, explore(&lab, "rows=6", &["--keys", "arrows"]).exits(0)] {
        assert_eq!([1, 2, 3].map(|iteration| added_by(&output, iteration)), [&[2, 5][..], &[3, 6, 9], &[4, 7, 10, 13]]);
    }
    let from_v6 = explore(&lab, "rows=6", &["--keys", "arrows", "--iterations", "1", "--start", "#v6"]).exits(0);
    assert_eq!((added_by(&from_v6, 0), added_by(&from_v6, 1), views(&from_v6).len()), (vec![6], vec![2, 5, 7, 10], 5));
}

#[test]
#[ignore = "needs Chromium"]
fn the_focus_is_found_however_it_is_marked() {
    let lab = Lab::default();
    let marks = ["native", "class", "attribute", "uncleared", "style", "redraw", "redraw&odd=blank", "frame"];
    for (mark, options) in
        marks.map(|mark| (mark, &[][..])).into_iter().chain([("none", &["--focus-hook", "app.path"][..])])
    {
        let output = explore(&lab, &format!("mark={mark}"), &[&["--keys", "arrows"], options].concat()).exits(0);
        assert_eq!(
            (views(&output).len(), output.report["edges"].as_array().unwrap().len()),
            (12, 34),
            "{mark}: {output}"
        );
    }
    explore(&lab, "mark=none", &["--keys", "arrows"]).exits(3).says("no view ever had the focus");
}

#[test]
#[ignore = "needs Chromium"]
fn odd_apps_are_modelled_whole_and_raise_no_alarm() {
    let lab = Lab::default();
    for (odd, count) in
        [("unfocused", 12), ("clock", 12), ("blank", 12), ("throws", 12), ("late", 16), ("recycled", 32)]
    {
        let output = explore(&lab, &format!("mark=native&odd={odd}"), &[]).exits(0);
        assert_eq!((views(&output).len(), &output.report["stopped"]), (count, &"complete".into()), "{odd}: {output}");
    }
    let throttled = explore(&lab, "mark=native&odd=throttled&rows=2&columns=2", &["--keys", "arrows"]).exits(0);
    assert_eq!(throttled.report["edges"].as_array().unwrap().len(), 8, "{throttled}");
    let endless = explore(&lab, "mark=native&odd=endless&columns=2", &["--keys", "arrows"]).exits(0);
    assert_eq!(endless.report["stopped"], "endless_rows");
    let limited = explore(&lab, "mark=native&odd=endless", &["--views", "30"]).exits(0).says("limit of views");
    assert_eq!(views(&limited).len(), 30);
    explore(&lab, "mark=native", &["--views", "1"]).exits(3).says("before any key was pressed");
}

#[test]
#[ignore = "needs Chromium"]
fn it_stays_on_its_origin_and_keeps_off_what_it_is_to_avoid() {
    let (lab, elsewhere) = (Lab::default(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let away = format!("'http://{}/'", elsewhere.local_addr().unwrap());
    let ok = format!("at==1?location.assign({away}):at==2?open({away}):at==3||at==10?missing():0");
    let output =
        explore(&lab, &format!("mark=native&ok={ok}"), &["--avoid", "#v4", "--avoid", "V11", "--avoid", "Buy now!"]);
    let output = output.exits(0).says("`Buy now!`, which was to be avoided, matched no view");
    assert_eq!((views(&output).len(), &output.report["loads"]), (12, &1.into()), "{output}");
    assert_eq!(output.report["states"][0]["what"], "outside the app");
    elsewhere.set_nonblocking(true).unwrap();
    assert_eq!(elsewhere.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
#[ignore = "needs Chromium"]
fn a_fault_that_needs_a_history_is_cut_down_to_it() {
    let lab = Lab::default();
    let script = lab.write(
        "init.js",
        "var seen = []; function press(at) { seen[at] = true; if (seen[0] && seen[4] && at % 4 == 0) missing(); }",
    );
    let output = explore(&lab, "mark=native&ok=press(at)", &["--init-script", &script, "--keys", "ok,arrows"]).exits(1);
    let fault = &output.report["faults"][0];
    let keys = fault["keys"].as_array().unwrap();
    assert!(
        fault["kind"] == "exception" && keys.len() <= 4 && keys.iter().filter(|key| *key == "ok").count() == 2,
        "{fault:.600}"
    );
}

#[test]
#[ignore = "needs Chromium"]
fn a_thousand_views_take_under_one_and_a_half_presses_for_each_view_and_key() {
    let output = explore(&Lab::default(), "columns=40&rows=25", &[]).exits(0);
    assert_eq!(views(&output).len(), 1000);
    assert!(output.report["presses"].as_u64().unwrap() <= 9000, "{output}");
}

#[test]
#[ignore = "needs Chromium"]
fn faults_are_found_outside_the_example_app() {
    let lab = Lab::default();
    let faults = [
        ("odd=unseen", "invisible-focus"),
        ("ok=at==1?location.assign('missing.html'):0", "exception"),
        (
            "ok=at==1?(location.hash='end',grid.outerHTML='<h1>The end</h1>',addEventListener('keydown',e=>e.stopImmediatePropagation(),true)):0",
            "focus-trap",
        ),
    ];
    for (query, kind) in faults {
        let output = explore(&lab, &format!("mark=native&rows=2&columns=2&{query}"), &[]).exits(1);
        assert_eq!(output.report["faults"][0]["kind"], kind, "{output}");
    }
    explore(&lab, "", &["--init-script", &lab.write("init.js", "var = 1;")]).exits(3).says("the init script");
}

#[test]
#[ignore = "needs Chromium"]
fn a_repair_mends_layout_and_leaves_changed_behaviour_to_fail() {
    let lab = Lab::default();
    let repair = |query: &str| explore(&lab, &format!("mark=native&rows=2&{query}"), &["--repair", "t.xml"]);
    let write = |steps: &str| lab.write("t.xml", format!("<scenario timeout='0ms'>{steps}</scenario>"));
    let unmendable = [
        "<check focus='#v1'/><key name='ok'/><check focus='#v2'/>",
        "<check focus='#v1'/><key name='ok'/><check focus='#gone'/>",
        "<key name='right'/><check focus='#v2' label='Play'/>",
    ];
    for steps in unmendable {
        write(steps);
        repair("columns=2").exits(1).says("cannot repair");
        assert!(lab.read("t.xml").contains(steps) && !lab.path("t.xml.bak").exists());
    }
    write("<key name='down'/><check focus='#v3'/>");
    repair("columns=3").exits(0).says("is now reached by right right, not down");
    repair("columns=2").exits(0).says("is now reached by down, not right right");
    assert!(lab.read("t.xml.bak").contains("down") && lab.read("t.xml.bak2").contains("right"));
    lab.write("t.xml", "<scenario app='old.html'><key name='down'/><check focus='#v3'/></scenario>");
    repair("columns=2").exits(0).says("its own `app` is old.html");
}

#[test]
#[ignore = "needs Chromium"]
fn an_unhandled_rejection_is_blamed_on_its_own_key() {
    let lab = Lab::default();
    let page =
        "<style>:focus { outline: 9px solid red }</style><button id=a>Home</button><button id=b>Films</button><script>
        a.focus(); onkeydown = (event) => ({ ArrowLeft: a, ArrowRight: b })[event.key]?.focus();
        b.onclick = async () => { throw new Error('boom'); };</script>";
    lab.harness(&["explore", &lab.write("a.html", page)]).exits(1).says("ok on #b").says("keys: right ok\n");
}

#[test]
#[ignore = "needs Chromium"]
fn an_app_that_cannot_be_explored_says_why_once() {
    let lab = Lab::default();
    let broken = lab.report(&["explore", &lab.write("a.html", "<script>tizen.start()</script>")]);
    let broken = broken.says("as it loaded, the app threw: Uncaught ReferenceError: tizen is not defined (a.html:1)");
    assert!(broken.code != Some(0) && broken.report["faults"].as_array().unwrap().len() == 1, "{broken}");
    explore(&lab, "mark=native&rows=1", &["--screen-hook", "app.scren"]).exits(3).says("the screen hook never");
}

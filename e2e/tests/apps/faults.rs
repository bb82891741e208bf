//! The example app's faults: the explorer finds each, and so do the tests that it writes.

use relaylab_e2e::{Lab, Output};

use super::example;

fn app(query: &str) -> String {
    format!("{}?{query}", example("app/index.html"))
}

/// Keys wait for this app to settle, so a check that fails need not be tried for seconds.
fn hurry(lab: &Lab, scenario: &str) {
    lab.write(scenario, lab.read(scenario).replacen("<scenario ", r#"<scenario timeout="250ms" "#, 1));
}

/// The fault's own scenario fails on the faulty app, and passes on the clean one.
fn finds(kind: &str, keys: &str) {
    let lab = Lab::default();
    let output = lab.report(&["explore", &app(&format!("fault={kind}")), "--faults", "faults"]).exits(1);
    let faults = output.report["faults"].as_array().unwrap();
    assert!(faults.len() == 1 && faults[0]["kind"] == kind, "{output}");
    // On a busy machine the film starts late, and its fault shows only with a further key.
    let end = if output.stdout.contains("Unconfirmed delayed-picture") { "" } else { "\n" };
    output.says(&format!("keys: {keys}{end}"));
    assert!(kind == "halt" || lab.path(&format!("faults/1-{kind}.jpg")).exists());
    let scenario = format!("faults/1-{kind}.xml");
    hurry(&lab, &scenario);
    lab.harness(&["run", &scenario]).exits(1);
    lab.harness(&["run", &scenario, "--app", &app("")]).exits(0);
}

macro_rules! faults {
    ($($name:ident: $keys:literal;)+) => {
        const KINDS: &[&str] = &[$(stringify!($name)),+];
        $(
            #[test]
            #[ignore = "needs Chromium"]
            fn $name() {
                finds(&stringify!($name).replace('_', "-"), $keys);
            }
        )+
    };
}

faults! {
    halt: "right right right ok";
    reboot: "right right right ok";
    black_screen: "right right right ok";
    sound_without_picture: "right ok";
    delayed_picture: "right ok";
    exception: "right right right ok";
    blurry_picture: "right ok";
    dead_key: "right right right left";
    wrong_key: "right right right left";
    lost_focus: "right right right right right right";
    invisible_focus: "right right right right right";
    focus_trap: "back";
    unreachable_view: "right right right right right";
}

fn generate(lab: &Lab, coverage: &str) {
    lab.harness(&["explore", &app(""), "--generate", coverage, "--coverage", coverage, "--json", "old.json"]).exits(0);
    hurry(lab, &format!("{coverage}/tour-1.xml"));
}

/// Runs every scenario of a folder on the app with each query.
fn run_all(lab: &Lab, folder: &str, queries: &[String]) -> Output {
    let unit = |query: &String| {
        format!("[[test]]\nname = '{query}'\nscenario = '{folder}/*.xml'\napp = 'app/index.html?{query}'\n")
    };
    let pack = super::example_pack(lab, &queries.iter().map(unit).collect::<String>(), &[]);
    Output::of(lab.command("cp").args(["-r", folder, &pack])).exits(0);
    lab.report(&["run", &pack])
}

#[test]
#[ignore = "needs Chromium"]
fn generated_tests_pass_on_the_clean_app_and_fail_on_each_faulty_one() {
    let lab = Lab::default();
    generate(&lab, "edges");
    let queries =
        Vec::from_iter(KINDS.iter().map(|kind| format!("fault={}", kind.replace('_', "-"))).chain(["clean".into()]));
    let output = run_all(&lab, "edges", &queries);
    for query in &queries {
        let own =
            output.results().iter().filter(|result| result["test"].as_str().unwrap().starts_with(&format!("{query}/")));
        let statuses: Vec<_> = own.map(|result| result["status"].as_str().unwrap()).collect();
        assert!(!statuses.is_empty() && !statuses.contains(&"error"), "{query}: {output}");
        assert_eq!(statuses.contains(&"failed"), query != "clean", "{query}: {output}");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn tests_are_repaired_after_a_change_of_layout_and_never_around_a_fault() {
    let lab = Lab::default();
    generate(&lab, "views");
    let written = lab.read("views/tour-1.xml").replacen('\n', "\n  <!-- mine -->\n", 1);
    lab.write("views/tour-1.xml", &written);
    lab.harness(&["explore", &app("fault=unreachable-view"), "--repair", "views"]).exits(1).says("cannot repair");
    assert_eq!(lab.read("views/tour-1.xml"), written);

    let changed = ["layout=new".to_owned()];
    run_all(&lab, "views", &changed).exits(1);
    let repaired = lab.harness(&["explore", &app(&changed[0]), "--repair", "views", "--json", "new.json"]).exits(0);
    repaired
        .says("is now reached by")
        .says("#home-the-long-thaw, the label \"The Long Thaw\", no fault, which is gone");
    assert!(lab.read("views/tour-1.xml").contains("<!-- mine -->") && lab.read("views/tour-1.xml.bak") == written);
    run_all(&lab, "views", &changed).exits(0);
    lab.harness(&["compare-models", "old.json", "new.json"]).exits(1).says("- view #home-the-long-thaw on home");
    lab.harness(&["compare-models", "old.json", "old.json"]).exits(0);
}

#[test]
#[ignore = "needs Chromium"]
fn edge_pairs_are_covered() {
    let lab = Lab::default();
    let page = lab.write("grid.html", include_str!("grid.html")) + "?rows=2&columns=2";
    lab.harness(&["explore", &page, "--generate", "pairs", "--coverage", "edge-pairs"]).exits(0).says("cover 16 of 16");
    lab.harness(&["run", "pairs/tour-1.xml"]).exits(0);
}

//! Files as Windows saves them, in folders with spaces, accents and other scripts.

use relaylab_e2e::{Lab, Output};

use crate::copy_pack;

const FOLDER: &str = "Mes tests (été) 日本語";

fn as_on_windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

fn outcomes(output: &Output) -> Vec<String> {
    let mut lines: Vec<_> =
        output.results().iter().map(|result| format!("{} {}", result["status"], result["test"])).collect();
    lines.sort();
    lines
}

/// Runs a pack as it is, and with every text file but its shell scripts saved anew.
fn assert_runs_the_same(pack: &str, options: &[&str]) {
    let lab = Lab::default();
    copy_pack(pack, &lab.path("clean"));
    for (path, text) in copy_pack(pack, &lab.path(FOLDER)) {
        if path.extension().is_none_or(|extension| extension != "sh") {
            std::fs::write(path, as_on_windows(&text)).unwrap();
        }
    }
    let [clean, messy] = ["clean", FOLDER].map(|folder| lab.report(&[&["run", folder], options].concat()).exits(0));
    assert_eq!(outcomes(&messy), outcomes(&clean));
}

#[test]
fn manifests_scripts_and_server_scripts() {
    assert_runs_the_same("distributed", &[]);
    assert_runs_the_same("push", &[]);
}

#[test]
fn relations_and_models() {
    assert_runs_the_same("video-api", &["--test", "youtube"]);
}

#[test]
#[ignore = "needs Chromium"]
fn scenarios() {
    assert_runs_the_same("scenarios", &["--test", "chromium"]);
}

#[test]
fn thresholds_and_known_failures() {
    let lab = Lab::default();
    let script = "test('Größe', function (t) { t.measure('время', 20, 'ms'); });";
    let pack = lab.pack("p", "type = 'benchmark'\n[[test]]\nname = 'ü'\nscript = 'a.js'", &[("a.js", script)]);
    let threshold =
        "[[threshold]]\ntest = 'ü/Größe'\nmeasurement = 'время'\nvalue = 10\nunit = 'ms'\nbetter = 'lower'\n";
    let thresholds = lab.write(&format!("{FOLDER}/seuils.toml"), as_on_windows(threshold));
    let known =
        lab.write(&format!("{FOLDER}/connus.toml"), as_on_windows("[[failure]]\ntest = 'ü/Größe'\nbug = 'B'\n"));
    lab.report(&["run", &pack, "--thresholds", &thresholds]).exits(1).has(&["failed ü/Größe"]);
    lab.report(&["run", &pack, "--thresholds", &thresholds, "--known-failures", &known]).exits(0);
}

#[test]
fn result_files() {
    let lab = Lab::default();
    let junit = "<?xml version='1.0'?>\n<testsuite>\n<testcase name='é'/>\n<testcase name='語'>\n<failure/></testcase></testsuite>\n";
    for (format, text) in [("tap", "1..2\nok 1 é\nnot ok 2 語\n"), ("junit", junit)] {
        let manifest = format!(
            "[[test]]\nname = 't'\ncommand = ['cp', 'made', 'résultats 1']\nformat = '{format}'\nresults = 'résultats *'"
        );
        let pack = lab.pack(format, &manifest, &[("made", &as_on_windows(text))]);
        lab.report(&["run", &pack]).exits(1).has(&["passed t/é", "failed t/語"]);
    }
}

#[test]
fn a_shell_script_that_would_be_misread_is_refused() {
    let (lab, script) = (Lab::default(), "set -e\nfalse\necho done\n");
    for (text, cause) in [(script.replace('\n', "\r\n"), "(CRLF)"), (format!("\u{feff}{script}"), "byte-order mark")] {
        for (command, file) in [("'bash', 'check'", "check"), ("'sh', '-c', 'bash lib/a.sh'", "lib/a.sh")] {
            let name = format!("p{}", fastrand::u32(..));
            let pack = lab.pack(&name, &format!("[[test]]\nname = 't'\ncommand = [{command}]"), &[(file, &text)]);
            lab.harness(&["run", &pack]).exits(2).says(file).says(cause);
        }
        lab.write("check", &text);
        lab.harness(&["exec", "--", "bash", "-u", "check"]).exits(2).says(cause);
    }
}

//! MIDP and plain files, against a small installer.

use relaylab_e2e::manual::example;
use relaylab_e2e::{Lab, Output, Process, repository, until};

use super::has_summary;
use super::http::{call, get};
use super::installer::{CERTIFICATE, Flaw, Installer, jar, signature};

const TESTS_IN_THE_PACK: u64 = 21;
const MINIMAL: &str = "type = 'ota'\n[[test]]\nname = 'installs'\nota = 'midp'\njar = 'app.jar'\nexpect = [900]\n";

fn conformance_pack() -> String {
    repository().join("test-packs/ota-midp").display().to_string()
}

/// Starts a run with every file that the conformance pack can use.
fn start(lab: &Lab, pack: &str, options: &[&str]) -> Process {
    let files = [
        ("jar", jar("1.0")),
        ("newer_jar", jar("1.1")),
        ("signature", signature(&jar("1.0"))),
        ("certificate", CERTIFICATE.into()),
    ];
    let inputs = files.map(|(name, bytes)| format!("--set={name}={}", lab.write(&format!("{name}/my app.jar"), bytes)));
    let arguments = [&["run", pack], options, &inputs.each_ref().map(String::as_str)].concat();
    lab.spawn("harness", &arguments, "harness.log")
}

struct Prompt {
    id: String,
    test: String,
    url: String,
}

/// The prompt that the harness prints after `seen` others, or `None` if the run ends first.
fn prompt(harness: &Process, seen: usize) -> Option<Prompt> {
    until("a prompt", || {
        let output = harness.output();
        let Some(text) = output.split("\nPrompt ").nth(seen + 1).filter(|text| text.contains("harness answer")) else {
            return (has_summary(&output) || output.contains("error:")).then_some(None);
        };
        let (id, rest) = text.split_once(": ").unwrap();
        let word = |text: &str| text.split([' ', ',', '\n']).next().unwrap().to_owned();
        Some(Some(Prompt { id: id.into(), test: word(rest), url: word(&rest[rest.find("http://").unwrap()..]) }))
    })
}

/// Does what a tester would, on a handset with no agent.
fn attend(lab: &Lab, pack: &str, flaw: Option<Flaw>) -> Output {
    let (mut harness, installer) = (start(lab, pack, &[]), Installer { flaw, suite: lab.path("suite") });
    let mut previous = String::new();
    for Prompt { id, test, url } in (0..).map_while(|seen| prompt(&harness, seen)) {
        if test != previous {
            _ = std::fs::remove_file(&installer.suite);
        }
        installer.open(&url, test == "delete");
        if test == "bare-jar" {
            lab.harness(&["answer", &id, if installer.suite.exists() { "passed" } else { "failed" }]).exits(0);
        }
        previous = test;
    }
    assert_eq!(harness.exit_code(), Some(flaw.is_some().into()), "{flaw:?}: {harness}");
    lab.report(&["show"])
}

#[track_caller]
fn fails_only(lab: &Lab, pack: &str, flaw: Flaw, test: &str, message: &str) {
    let output = attend(lab, pack, Some(flaw)).explains(test, message);
    assert_eq!(output.result(test)["status"], "failed", "{flaw:?}: {output}");
    assert_eq!(output.count("passed"), TESTS_IN_THE_PACK - 1, "{flaw:?}: {output}");
}

#[test]
fn a_sound_installer_passes_the_pack_with_a_tester() {
    let lab = Lab::start(&[], &[]);
    assert_eq!(attend(&lab, &conformance_pack(), None).count("passed"), TESTS_IN_THE_PACK);
    let output = lab.report(&["run", &conformance_pack()]).exits(4).explains("install", "--set jar=FILE");
    assert_eq!(output.count("skipped"), TESTS_IN_THE_PACK);
    lab.harness(&["run", &conformance_pack(), "--set", "jar=typo.jar"]).exits(2).says("--set jar needs a file");
}

#[test]
fn a_sound_installer_passes_the_pack_unattended_with_steps() {
    let lab = Lab::start(&[], &["phone"]);
    let options = [
        "--device=phone",
        "--unattended",
        "--set=open=echo keep $RELAYLAB_OTA_URL >> $LAB/opened",
        "--set=open_and_delete=echo delete $RELAYLAB_OTA_URL >> $LAB/opened",
        "--set=is_installed=test -e $LAB/suite",
        "--set=is_newer=grep -F 1.1 $LAB/suite",
        "--set=is_absent=test ! -e $LAB/suite",
        "--set=remove=rm -f $LAB/suite",
    ];
    let mut harness = start(&lab, &conformance_pack(), &options);
    let installer = Installer { flaw: None, suite: lab.path("suite") };
    let next = |seen| {
        until("a trigger", || match lab.read("opened").split_inclusive('\n').nth(seen) {
            Some(line) => line.strip_suffix('\n').map(|line| Some(line.to_owned())),
            None => has_summary(&harness.output()).then_some(None),
        })
    };
    for line in (0..).map_while(next) {
        let (action, url) = line.split_once(' ').unwrap();
        installer.open(url, action == "delete");
    }
    assert_eq!(harness.exit_code(), Some(0), "{harness}");
    let output = lab.report(&["show"]).explains("bare-jar", "needs a tester");
    assert_eq!(output.count("passed"), TESTS_IN_THE_PACK - 1);
    assert!(output.result("install")["message"].is_null(), "{output}");
}

#[test]
fn an_installer_that_accepts_too_much_fails_exactly_that_test() {
    let lab = Lab::start(&[], &[]);
    for (flaw, test, code) in [
        (Flaw::IgnoresDataSize, "insufficient-memory", 901),
        (Flaw::DowngradesUnasked, "downgrade", 902),
        (Flaw::IgnoresSize, "size-mismatch", 904),
        (Flaw::IgnoresManifest, "attribute-mismatch", 905),
        (Flaw::IgnoresChecksums, "corrupt-jar", 907),
        (Flaw::IgnoresMediaType, "wrong-media-type", 907),
        (Flaw::IgnoresProfile, "incompatible-profile", 908),
        (Flaw::IgnoresSignature, "bad-signature", 909),
        (Flaw::ForgetsTrust, "unsigned-over-signed", 910),
        (Flaw::GrantsAnything, "unknown-permission", 910),
        (Flaw::IgnoresPush, "push-registration", 911),
    ] {
        fails_only(&lab, &conformance_pack(), flaw, test, &format!("reported 900, and {code} was expected"));
    }
}

#[test]
fn an_installer_that_refuses_wrongly_fails_exactly_that_test() {
    let lab = Lab::start(&[], &[]);
    for (flaw, test, message) in [
        (Flaw::HasNoPasswords, "basic-authentication", "reported 907, and 900"),
        (Flaw::FollowsNoRedirect, "redirect", "reported 907, and 900"),
        (Flaw::MissesACut, "loss-of-service", "reported 904, and 903"),
        (Flaw::AcceptsAnyDescriptor, "invalid-descriptor", "reported 905, and 906"),
        (Flaw::RequiresOptionalPermissions, "unknown-optional-permission", "reported 910, and 900"),
        (Flaw::RefusesUpgrades, "upgrade", "offer 2 of 2: the device reported 902"),
        (Flaw::NeedsADescriptor, "bare-jar", "marked failed"),
    ] {
        fails_only(&lab, &conformance_pack(), flaw, test, message);
    }
}

#[test]
fn an_installer_that_deletes_silently_times_out() {
    let lab = Lab::start(&[], &[]);
    let pack = std::fs::read_to_string(conformance_pack() + "/pack.toml").unwrap();
    lab.write("hasty/pack.toml", pack.replace("name = \"delete\"", "name = \"delete\"\ntimeout = \"5s\""));
    fails_only(&lab, "./hasty", Flaw::DeletesSilently, "delete", "last seen: it reported 900");
}

#[test]
fn the_first_test_of_the_manual_runs_in_the_embedded_lab() {
    let lab = Lab::default();
    lab.write("p/pack.toml", example("ota", "toml", "app.jar"));
    lab.write("p/app.jar", jar("1.0"));
    let mut harness = lab.spawn("harness", &["run", "./p"], "harness.log");
    Installer { flaw: None, suite: lab.path("suite") }.open(&prompt(&harness, 0).unwrap().url, false);
    assert_eq!(harness.exit_code(), Some(0), "{harness}");
    let output = lab.report(&["show"]).has(&["passed installs"]).explains("installs", "the device's own report");
    assert_eq!(output.result("installs")["device"], "handset");
}

#[test]
fn the_manuals_command_needs_only_a_jar() {
    let lab = Lab::default();
    lab.write("app.jar", jar("1.0"));
    let command = example("ota", "sh", "jar=app.jar").replace("test-packs/ota-midp", &conformance_pack());
    let harness = lab.spawn_line(&command, "harness.log");
    Installer { flaw: None, suite: lab.path("suite") }.open(&prompt(&harness, 0).unwrap().url, false);
    assert!(prompt(&harness, 1).is_some() && lab.path("suite").exists(), "{harness}");
}

#[test]
fn where_reports_decide_a_tester_can_only_skip() {
    let lab = Lab::start(&[], &[]);
    lab.write("p/app.jar", jar("1.0"));
    let mut harness = lab.spawn("harness", &["run", &lab.pack("p", MINIMAL, &[])], "harness.log");
    let Prompt { id, url, .. } = prompt(&harness, 0).unwrap();
    for verdict in ["passed", "failed"] {
        lab.harness(&["answer", &id, verdict]).exits(2).says("can only be skipped");
    }
    lab.harness(&["answer", &id, "skip", "-m", "no phone"]).exits(0);
    assert_eq!(harness.exit_code(), Some(4), "{harness}");
    lab.report(&["show"]).has(&["skipped installs"]).explains("installs", "no phone");
    assert_eq!(get(&url).status, 404);
}

#[test]
fn malformed_late_and_empty_notifications_pass_nothing() {
    let lab = Lab::start(&[], &[]);
    lab.write("p/app.jar", jar("1.0"));
    let second = "[[test]]\nname = 'locked'\nota = 'midp'\njar = 'app.jar'\nexpect = [900]\nbasic_auth = 'ana:hunter2'";
    let pack = lab.pack("p", &format!("{MINIMAL}{second}"), &[]);
    let mut harness = lab.spawn("harness", &["run", &pack], "harness.log");
    let notify = |jad: &str, name: &str, text: &str| call("POST", &jad.replace("app.jad", name), None, text).status;
    let first = prompt(&harness, 0).unwrap().url;
    for (name, text) in [("installed", ""), ("installed", "9000 Success"), ("installed", "912"), ("deleted", "900")] {
        assert_eq!(notify(&first, name, text), 400, "{name}: {text}");
    }
    assert_eq!(notify(&first, "installed", "900 Success"), 200);

    let second = prompt(&harness, 1).unwrap().url;
    assert_eq!(notify(&first, "installed", "900 Once more"), 200);
    assert_eq!(call("GET", &second, Some("Basic YW5hOndyb25n"), "").status, 401);
    notify(&second, "installed", &format!("902 no luck with hunter2 at {second}"));
    assert_eq!(harness.exit_code(), Some(1));
    let output = lab.report(&["show", "--logs"]).has(&["failed installs", "failed locked"]);
    let output = output.explains("installs", "never downloaded").explains("locked", "reported 902");
    output.says("malformed report: 9000").says("not for the open offer: 900 Once more").says("no luck with *** at");
}

#[test]
fn a_plain_file_is_judged_by_the_tester() {
    let lab = Lab::start(&[], &[]);
    let manifest = "type = 'ota'\n[[test]]\nname = 'apk'\nota = 'file'\nfile = 'app.apk'\ninstructions = 'Start it.'";
    let pack = lab.pack("p", manifest, &[("app.apk", "an app")]);
    for (verdict, code) in [("passed", 0), ("failed", 1)] {
        let mut harness = lab.spawn("harness", &["run", &pack], "harness.log");
        let Prompt { id, url, .. } = prompt(&harness, 0).unwrap();
        assert!(harness.output().contains("Start it."));
        let reply = get(&url);
        assert_eq!(reply.header("content-type"), Some("application/vnd.android.package-archive"));
        assert_eq!(reply.body, b"an app");
        lab.harness(&["answer", &id, verdict]).exits(0);
        assert_eq!(harness.exit_code(), Some(code));
        lab.report(&["show"]).has(&[&format!("{verdict} apk")]);
    }
    lab.report(&["run", &pack, "--unattended"]).has(&["skipped apk"]);
}

#[test]
fn a_mismatch_that_is_reported_without_the_jar_proves_nothing() {
    let lab = Lab::start(&[], &[]);
    let mut harness = start(&lab, &conformance_pack(), &["--test", "attribute-mismatch"]);
    let descriptor = String::from_utf8(get(&prompt(&harness, 0).unwrap().url).body).unwrap();
    let notify = descriptor.lines().find_map(|line| line.strip_prefix("MIDlet-Install-Notify: ")).unwrap();
    call("POST", notify, None, "905 Attribute Mismatch");
    assert_eq!(harness.exit_code(), Some(3), "{harness}");
    lab.report(&["show"]).explains("attribute-mismatch", "never asked for the file");
}

#[test]
fn a_signing_key_is_never_sent() {
    let pem = |label| format!("-----BEGIN {label}-----\nAA==\n-----END {label}-----\n");
    let lab = Lab::default();
    let both = lab.write("both.pem", ["PRIVATE KEY", "CERTIFICATE"].map(pem).concat());
    for input in ["signature", "certificate"] {
        lab.harness(&["run", &conformance_pack(), &format!("--set={input}={both}")])
            .exits(2)
            .says("holds a private key");
    }
}

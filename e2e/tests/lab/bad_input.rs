//! Mistakes get one clear message and the right exit code.

use std::net::TcpListener;

use relaylab_e2e::{ADMIN_TOKEN, Lab, Output, binary, unit};
use relaylab_protocol::{Digest, NewRun, RunOptions};

#[test]
fn a_wrong_pack_is_named_with_file_and_line_before_any_relay_is_needed() {
    let mut lab = Lab::default();
    lab.env.extend([("RELAYLAB_URL".into(), "http://127.0.0.1:1".into()), ("RELAYLAB_TOKEN".into(), "unused".into())]);
    let files = [("good.js", "test('a', () => {});"), ("bad.js", "test('a', () => {\n  var = 1;\n});")];
    for (test, expected) in [
        ("scrpt = 'good.js'", "pack.toml:5:1: unknown key `scrpt`; did you mean `script`?"),
        ("script = 'Good.js'", "pack.toml:5:10: the pack has no file `Good.js`; did you mean `good.js`?"),
        ("script = 'bad.js'", "bad.js:2:"),
        ("script = '*.ts'", "pack.toml:5:10: no file of the pack matches `*.ts`"),
        (&format!("script = '{}*'", "a".repeat(400_000)), "pack.toml:5:10: this glob is longer than 1 KiB"),
        ("script = '../good.js'", "pack.toml:5:10: the pack has no file"),
        ("command = ['sh', 'run.sh']", "pack.toml:5:11: the pack has no file `run.sh`"),
        (
            "command = 'make test'",
            "pack.toml:5:11: invalid type: string \"make test\", expected a program and its arguments",
        ),
        ("command = ['x']\nformat = 'TAP'", "pack.toml:6:10: unknown value `TAP`; did you mean `tap`?"),
        ("command = ['x']\ntimeout = 30", "pack.toml:6:11: write a duration in quotes and with a unit"),
        ("command = ['x']\nrequires = 'tv &'", "pack.toml:6:12: selector `tv &`"),
        ("command = ['x']\nartifacts = ['../*']", "pack.toml:6:14: this must be relative"),
        ("command = ['x']\nseverity = '2'", "expected a number, without quotes"),
        ("command = ['x', '--exact']\nformat = 'libtest'\nlist = true", "leave `--exact` out"),
        ("command = ['x']\nseverity = 0", "pack.toml:6:12: severity goes from 1"),
        ("script = 'good.js'\nformat = 'tap'", "pack.toml:6:10: `format` applies only to a test with `command`"),
        ("", "pack.toml:4:8: a test needs exactly one of"),
        ("script = \"good.js", "pack.toml:5:"),
    ] {
        let pack = lab.pack("p", &format!("[[test]]\nname = 't'\n{test}\n"), &files);
        lab.harness(&["check", &pack]).exits(2).says(expected);
        lab.harness(&["run", &pack]).exits(2).says(expected);
    }
    lab.harness(&["run", "nowhere"]).exits(2).says("nowhere: no such file or folder");
    let pack = lab.pack("p", "[properties]\nstream = 'a'", &[]);
    lab.harness(&["run", &pack, "--set", "straem=b"]).exits(2).says("did you mean `stream`?");
    let forgetful = lab.pack("forgetful", "", &[("thresholds.toml", "")]);
    lab.harness(&["check", &forgetful]).exits(2).says("thresholds.toml: it would judge nothing");
    std::os::unix::fs::symlink(lab.write("private", ""), lab.path("p/link")).unwrap();
    lab.harness(&["check", &pack]).exits(2).says("leads out of the pack");
}

#[test]
fn what_macos_and_emacs_put_beside_a_script_is_no_test() {
    let lab = Lab::default();
    let pack = lab.pack("p", "[[test]]\nname = 'u'\nscript = '*.js'", &[("a.js", "test('t', () => {});")]);
    lab.write("p/._a.js", b"\0\x05\x16\x07\xff");
    std::os::unix::fs::symlink("ada@desk.1234", lab.path("p/.#a.js")).unwrap();
    lab.report(&["run", &pack]).exits(0).has(&["passed u/a/t"]);
}

#[test]
fn a_pack_saved_on_windows_runs_the_same() {
    let lab = Lab::default();
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    lab.write(
        "pâck é/pack.toml",
        windows("name = 'p'\nversion = '1'\n[[test]]\nname = 'ü'\nscript = '.\\tests\\a b.js'\n"),
    );
    lab.write("pâck é/tests/a b.js", windows("test('日本語', function () {\n});\n"));
    lab.report(&["run", "pâck é"]).exits(0).has(&["passed ü/日本語"]);
    lab.harness(&["run", &lab.pack("empty", "", &[])]).exits(4);
}

#[test]
fn a_lab_out_of_reach_gets_one_line_with_the_remedy() {
    let mut lab = Lab::start(&[], &[]);
    let pack = lab.pack("p", &unit("t", "true", ""), &[]);
    let one_line = |output: Output| assert_eq!(output.stderr.lines().count(), 1, "{output}");
    one_line(lab.harness(&["run", &pack]).exits(2).says("no devices yet"));
    let agent = ["--relay", &lab.web_url, "--name", "box", "--state-dir", "box"];
    Output::of(lab.command(binary("microagent")).args(agent)).exits(3).says("use that of its --listen");
    lab.env.insert("RELAYLAB_TOKEN".into(), "wrong".into());
    one_line(lab.harness(&["run", &pack]).exits(2).says("check RELAYLAB_TOKEN"));
    lab.relay().kill();
    one_line(lab.harness(&["run", &pack]).exits(3).says("cannot reach the relay").says("is running"));
    lab.env.remove("RELAYLAB_URL");
    one_line(lab.harness(&["run", &pack]).exits(2).says("RELAYLAB_TOKEN is set without RELAYLAB_URL"));

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let relay = Output::of(lab.command(binary("relay")).args(["--listen", &address, "--data-dir", "other"]));
    one_line(relay.exits(1).says(&format!("cannot listen on {address}")).says("--listen"));
}

#[tokio::test]
async fn a_bundle_cannot_write_outside_its_folder() {
    let lab = Lab::start(&[], &["box"]);
    let manifest = lab.harness(&["check", "--manifest", &lab.pack("p", &unit("t", "true", ""), &[])]).stdout;
    let outside = lab.path("escaped").display().to_string();
    let entries = [
        ("../../../../escaped", tar::EntryType::Regular),
        (&outside, tar::EntryType::Regular),
        ("link", tar::EntryType::Symlink),
    ];
    for (path, kind) in entries {
        let mut archive = tar::Builder::new(Vec::new());
        for (path, kind, contents) in
            [(".relaylab/manifest.json", tar::EntryType::Regular, &*manifest), (path, kind, "")]
        {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.set_entry_type(kind);
            header.set_size(contents.len() as u64);
            header.set_mode(0o644);
            header.set_cksum();
            archive.append(&header, contents.as_bytes()).unwrap();
        }
        let bytes = archive.into_inner().unwrap();
        let (client, digest, size) = (lab.client(ADMIN_TOKEN), Digest::of(&bytes), bytes.len() as u64);
        assert!(client.upload_bundle(Digest::of(b"another"), bytes.clone().into(), size).await.is_err());
        client.upload_bundle(digest, bytes.into(), size).await.unwrap();
        let run = client.start_run(&NewRun::new(digest, RunOptions::default())).await.unwrap();
        lab.harness(&["watch", &run.id.to_string()]).exits(3).says("is not a plain file inside the bundle's folder");
        assert!(!lab.path("escaped").exists());
    }
}

#[test]
fn a_report_never_replaces_an_input_or_another_report() {
    let lab = Lab::default();
    let pack = lab.pack("p", &unit("t", "true", ""), &[("data.json", "{}")]);
    ["keep.toml", "old.xml"].iter().for_each(|file| _ = lab.write(file, "# kept"));
    for (arguments, file) in [
        (&["import", "keep.toml", "--json", "./keep.toml"][..], "keep.toml"),
        (&["run", &pack, "--json", "old.xml", "--csv", "p/pack.toml"], "p/pack.toml"),
        (&["run", "p/pack.toml", "--json", "p/data.json"], "p/data.json"),
        (&["run", &pack, "--json", "keep.toml", "--known-failures", "keep.toml"], "keep.toml"),
        (&["exec", "--json", "keep.toml", "--", "cat", "keep.toml"], "keep.toml"),
        (&["exec", "--junit", "keep.toml", "true"], "keep.toml"),
        (&["run", &pack, "--json", "new", "--junit", "./new"], "old.xml"),
    ] {
        lab.harness(arguments).exits(2).says("give the report another name");
        assert_ne!(lab.read(file), "", "{arguments:?}");
    }
    let inside = ["--json", "p/1", "--junit", "p/2", "--markdown", "p/3", "--html", "p/4", "--csv", "p/5"];
    (0..2).for_each(|_| _ = lab.harness(&[&["run", &pack][..], &inside].concat()).exits(0));
}

#[test]
fn a_choice_that_matches_nothing_is_named_even_beside_one_that_matches() {
    let lab = Lab::start(&[], &["tv-1"]);
    let pack = lab.pack("p", &unit("shell", "true", ""), &[]);
    let run = |options: &[&str]| lab.harness(&[&["run", &pack], options].concat());
    run(&["--test", "shell", "--test", "shel"]).exits(2).says("`shel`").says("did you mean `shell`?");
    run(&["--test", "shell/nosuch"]).exits(2).says("`shell/nosuch`");
    run(&["-d", "tv-1", "-d", "tv1"]).exits(2).says("`tv1`; did you mean `tv-1`?");
    run(&["-d", "mem_mb >= 1G"]).exits(2).says("`mem_mb` is a plain number");
    run(&["--severity", "1"]).exits(4).says("No test matched --severity 1");
    lab.pack("p", "[[test]]\nname = 'u'\nscript = 'u.js'", &[("u.js", "test('a', () => {});")]);
    let mistyped = ["--test", "a", "--test", "b"];
    let output = lab.report(&[&["run", &pack][..], &mistyped].concat()).exits(3);
    output.has(&["passed u/a", "not_run (filter)"]).explains("(filter)", "no test matches `b`");
    lab.harness(&["bundle", &pack, "-o", "p.bundle"]).exits(0);
    let mut offline = lab.command(relaylab_e2e::binary("microagent"));
    offline.args(["run", "p.bundle", "--state-dir", "offline", "-o", "results"]).args(mistyped);
    relaylab_e2e::Output::of(&mut offline).exits(3).says("No test matches `b`");
    let failing = unit("tap", "echo 1..1; echo not ok 1 a", "format = 'tap'");
    lab.write("p/pack.toml", lab.read("p/pack.toml") + "\n" + &failing);
    lab.report(&["run", &pack, "--test", "a"]).exits(1).has(&["passed u/a", "failed tap/a"]);
    lab.report(&["import", "results"]).exits(3).explains("(filter)", "no test matches `b`");
}

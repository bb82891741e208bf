//! Each size that users choose, at a large value beside a tenth of it. Ten times the input should cost ten times.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use relaylab_e2e::{Lab, unit};

use super::timing::medians;
use super::{Row, Settings};

/// Writes the input for a size, and answers with the harness's arguments and how many tests must pass.
type Input = fn(&Lab, u64) -> (String, u64);

const SIZES: [(&str, u64, Input); 17] = [
    ("files in a pack", 50_000, files),
    ("units in pack.toml", 20_000, units),
    ("scripts under a glob", 10_000, globbed),
    ("globs, each with its file", 5000, globs),
    ("tests in a script", 100_000, |lab, count| script(lab, "", &for_each(count, "test('t' + n, () => {})"), count)),
    ("log lines in a test", 1_000_000, |lab, count| one_test(lab, "", &for_each(count, "t.log(n)"))),
    ("timers in a test", 100_000, |lab, count| one_test(lab, "", &for_each(count, "setTimeout(Object, 0)"))),
    ("measurements in a test", 1000, |lab, count| one_test(lab, "", &for_each(count, "t.measure('m' + n, 1, 's')"))),
    ("requests to a test server", 10_000, requests),
    ("MiB of output", 1000, |lab, count| command(lab, &format!("head -c {count}M /dev/zero"), "")),
    ("MiB in an artifact", 500, |lab, count| command(lab, &format!("truncate -s {count}M a"), "artifacts = ['a']")),
    ("artifacts in a unit", 1000, |lab, count| {
        command(lab, &format!("for n in $(seq {count}); do echo $n > $n.out; done"), "artifacts = ['*.out']")
    }),
    ("cases in a JUnit file", 200_000, junit),
    ("known failures, and as many tests", 10_000, known_failures),
    ("thresholds, and as many tests", 10_000, thresholds),
    ("names after --test, and as many tests", 2000, names),
    ("tests that pass when retried", 50_000, retried),
];

fn lines(count: u64, line: impl Fn(u64) -> String) -> String {
    (0..count).map(|n| line(n) + "\n").collect()
}

fn for_each(count: u64, statement: &str) -> String {
    format!("for (let n = 0; n < {count}; n++) {statement};")
}

fn script(lab: &Lab, head: &str, source: &str, tests: u64) -> (String, u64) {
    lab.pack("p", &format!("{head}\n[[test]]\nname = 'u'\nscript = 'u.js'\nmemory_mb = 512"), &[("u.js", source)]);
    ("run p".into(), tests)
}

fn one_test(lab: &Lab, head: &str, body: &str) -> (String, u64) {
    script(lab, head, &format!("test('t', async (t) => {{ {body} }});"), 1)
}

fn command(lab: &Lab, shell: &str, more: &str) -> (String, u64) {
    lab.pack("p", &unit("u", shell, more), &[]);
    ("run p".into(), 1)
}

fn files(lab: &Lab, count: u64) -> (String, u64) {
    (0..count).for_each(|n| _ = lab.write(&format!("p/{}/{n}", n / 100), n.to_string()));
    command(lab, "true", "")
}

fn units(lab: &Lab, count: u64) -> (String, u64) {
    let manifest = lines(count, |n| format!("[[test]]\nname = 'u{n}'\nscript = 'u.js'"));
    lab.pack("p", &manifest, &[("u.js", "test('t', () => {});")]);
    ("run p".into(), count)
}

fn globbed(lab: &Lab, count: u64) -> (String, u64) {
    with_scripts(lab, count, "[[test]]\nname = 'u'\nscript = '*/t.js'")
}

fn globs(lab: &Lab, count: u64) -> (String, u64) {
    with_scripts(lab, count, &lines(count, |n| format!("[[test]]\nname = 'u{n}'\nscript = '{n}/*.js'")))
}

fn with_scripts(lab: &Lab, count: u64, manifest: &str) -> (String, u64) {
    (0..count).for_each(|n| _ = lab.write(&format!("p/{n}/t.js"), "test('t', () => {});"));
    lab.pack("p", manifest, &[]);
    ("run p".into(), count)
}

fn requests(lab: &Lab, count: u64) -> (String, u64) {
    let body = for_each(count, "await t.fetch(t.server('s').url + '/bytes/9')");
    one_test(lab, "[[server]]\nname = 's'\ntype = 'http'", &body)
}

fn junit(lab: &Lab, count: u64) -> (String, u64) {
    let cases = lines(count, |n| format!("<testcase classname='c{}' name='t{n}' time='0.1'/>", n / 100));
    lab.write("p/junit.xml", format!("<testsuite name='s' tests='{count}'>{cases}</testsuite>"));
    (command(lab, "cat junit.xml", "format = 'junit'").0, count)
}

fn known_failures(lab: &Lab, count: u64) -> (String, u64) {
    lab.write("known.toml", lines(count, |n| format!("[[failure]]\ntest = 'u/other {n}'\nbug = 'b'")));
    script(lab, "", &for_each(count, "test('t' + n, () => {})"), count);
    ("run p --known-failures known.toml".into(), count)
}

fn thresholds(lab: &Lab, count: u64) -> (String, u64) {
    let threshold =
        |n| format!("[[threshold]]\ntest = 'u/t{n}'\nmeasurement = 'm'\nvalue = 1\nunit = 's'\nbetter = 'lower'");
    lab.write("p/thresholds.toml", lines(count, threshold));
    script(lab, "type = 'benchmark'", &for_each(count, "test('t' + n, (t) => t.measure('m', 1, 's'))"), count)
}

fn names(lab: &Lab, count: u64) -> (String, u64) {
    script(lab, "", &for_each(count, "test('t' + n, () => {})"), count);
    (format!("run p {}", lines(count, |n| format!("--test u/t{n}"))), count)
}

fn retried(lab: &Lab, count: u64) -> (String, u64) {
    let shell = format!("[ $RELAYLAB_ATTEMPT = 2 ] || not='not '; echo 1..{count}; seq -f \"${{not}}ok %g\" {count}");
    command(lab, &shell, "format = 'tap'");
    ("run p --retries 1".into(), count)
}

fn prepare(input: Input, size: u64) -> impl Fn() -> Result<Duration> {
    let lab = Lab::start(&[], &["bench"]);
    let (arguments, tests) = input(&lab, size);
    move || {
        let began = Instant::now();
        let output = lab.harness(&Vec::from_iter(arguments.split_whitespace()));
        let time = began.elapsed();
        ensure!(output.code == Some(0) && output.stdout.contains(&format!(": {tests} passed")), "{output}");
        Ok(time)
    }
}

pub fn measure(settings: &Settings) -> Result<Vec<Row>> {
    let row = |(what, size, input): (&str, u64, Input)| {
        let tenth = settings.size(size / 10);
        let [large, small] = medians(settings, [&prepare(input, tenth * 10), &prepare(input, tenth)])?;
        Ok(Row::baseline(&format!("{} {what}", tenth * 10), large, "a tenth of them", small))
    };
    SIZES.into_iter().map(row).collect()
}

//! Result files that other projects wrote.

use relaylab_e2e::{Lab, repository};

#[test]
#[ignore = "needs ../shared/samples"]
fn every_sample_gives_its_expected_counts_and_verdict() {
    let samples = repository().join("../shared/samples/results");
    let table = std::fs::read_to_string(samples.join("expected.tsv")).unwrap();
    let lab = Lab::start(&[], &["board"]);
    let rows: Vec<_> = table.lines().skip(1).filter(|row| !row.starts_with("gbench/")).collect();
    assert!(!rows.is_empty());
    for row in rows {
        let [file, passed, failed, skipped, note] = row.split('\t').collect::<Vec<_>>()[..] else { panic!("{row}") };
        let format = match file.split('/').next().unwrap() {
            _ if file.ends_with(".xml") => "junit",
            "ktap" => "tap",
            "android-instrumentation" => "instrumentation",
            folder => folder,
        };
        let output = lab.report(&["exec", "--format", format, "--", "cat", samples.join(file).to_str().unwrap()]);
        let is_case = |test: &str| test.starts_with("cat/");
        let count = |status: &str| {
            let results = output.results().iter();
            results.filter(|result| result["status"] == status && is_case(result["test"].as_str().unwrap())).count()
        };
        let counts = ["passed", "failed", "skipped"].map(|status| count(status).to_string());
        assert_eq!(counts, [passed, failed, skipped], "{file}: {output}");
        let verdict = note.split(':').next().unwrap();
        let code = match verdict {
            "PASS" => 0,
            "SKIP" | "EMPTY" => 4,
            "INCOMPLETE" if failed == "0" => 3,
            _ => 1,
        };
        assert_eq!(output.code, Some(code), "{file}: {output}");
        let is_cut_short = output.results().iter().any(|result| result["test"] == "cat" && result["status"] == "error");
        assert_eq!(is_cut_short, verdict == "INCOMPLETE", "{file}: {output}");
    }
}

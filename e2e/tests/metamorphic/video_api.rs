use super::*;

fn with_bug(bug: &str, tests: &str) -> Output {
    Lab::default().report(&["run", &example(), "--set", &format!("bugs={bug}"), "--test", tests])
}

#[test]
fn no_relation_fires_on_the_correct_server() {
    let output = Lab::default().report(&["run", &example()]).exits(0);
    assert_eq!(relations(&output, "youtube/relations/", "passed"), "MR1 MR2 MR3 MR4 MR5");
    assert_eq!(
        relations(&output, "youtube/patterns/", "passed"),
        "Complete Difference Disjoint Equality Equivalence Subset"
    );
    assert_eq!(relations(&output, "youtube/", "skipped"), "");
    assert_eq!(relations(&output, "vimeo/relations/", "passed"), "MR1 MR4 MR5");
    assert_eq!(relations(&output, "vimeo/patterns/", "passed"), "Difference Equality Equivalence Subset");
    output
        .explains("vimeo/relations/MR2", "Vimeo cannot express this: its requests have no place for request.from.year");
}

#[test]
fn each_relation_catches_its_bug_and_no_other() {
    for (bug, relation) in [("order", "MR1"), ("dates", "MR2"), ("radius", "MR3"), ("limit", "MR4"), ("upload", "MR5")]
    {
        let output = with_bug(bug, "*/relations").exits(1);
        assert_eq!(relations(&output, "youtube/relations/", "failed"), relation, "{output}");
        assert_eq!(
            relations(&output, "vimeo/relations/", "failed"),
            if matches!(bug, "dates" | "radius") { "" } else { relation }
        );
        assert_eq!(output.count("error"), 0, "{output}");
        if bug == "order" {
            let test = "youtube/relations/MR1/cooking: request.orderType=DATE";
            let parts = [
                "[NVideos(m1) = 120] == [NVideos(m2) = 115]",
                "order=relevance",
                "order=date",
                "only in m1 (5): \"1001\"",
            ];
            parts.into_iter().fold(output, |output, part| output.explains(test, part));
        }
    }
}

#[test]
fn drift_and_a_spent_quota_are_errors_and_a_busy_server_is_waited_for() {
    let drift = with_bug("drift", "youtube/relations/MR1").exits(3);
    assert_eq!(relations(&drift, "youtube/relations/", "error"), "MR1", "no other relation was chosen");
    assert!(
        drift
            .results()
            .iter()
            .any(|result| result["message"].as_str().is_some_and(|text| text.contains("the answers drift")))
    );
    with_bug("quota", "youtube/relations").exits(3).explains("youtube/relations/MR5/upload: again", "quota is used up");
    with_bug("busy", "youtube/relations").exits(0);
}

#[test]
fn checking_a_lone_file_shows_its_pairs_and_places_its_mistakes() {
    let lab = Lab::default();
    let file = format!("{}/relations.gotten", example());
    let output = lab
        .harness(&["check", &file])
        .exits(0)
        .says("MR3: 0 supplied and 4 derived pairs, differing in request.position.radius");
    assert_eq!(output.stderr + &lab.harness(&["check", &example()]).exits(0).stderr, "");

    let pack = pack(
        &lab,
        "",
        "",
        &[("relations.gotten", &std::fs::read_to_string(file).unwrap().replace("until.year", "untill.year"))],
    );
    let output = lab.harness(&["check", &format!("{pack}/relations.gotten")]).exits(2);
    output.says("relations.gotten:11:45: the class SearchVideo has no property `untill`; did you mean `until`?");
}

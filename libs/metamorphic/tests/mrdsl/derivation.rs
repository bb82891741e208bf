use serde_json::json;

use super::*;

/// The follow-ups' names, and every model that was run.
fn derived(features: &str, precondition: &str, settings: &[(&str, &str)]) -> (Vec<String>, Vec<Json>) {
    let (folder, models) = (Folder::shop(), Mutex::new(Vec::new()));
    let program = folder.program(features, &format!("[ {precondition} implies Total(m1) == Total(m2) ]")).unwrap();
    let verdicts = folder.run(&program, settings, |model| (models.lock().push(model.clone()), json!({"Total": 1})).1);
    all_are(&verdicts, Status::Passed, "");
    (verdicts.iter().map(|verdict| verdict.name.replace("MR1/order: ", "")).collect(), models.into_inner())
}

#[test]
fn boundaries_come_first_and_nothing_else_changes() {
    let two = [("follow_ups", "2")];
    assert_eq!(derived("", "Limit(m1) > Limit(m2)", &two).0, ["limit=1", "limit=9"]);
    assert_eq!(derived("", "Limit(m2) >= 2 * Limit(m1) + 3", &two).0, ["limit=23", "limit=90"]);
    assert_eq!(derived("Weight: Double", "Weight(m1) > Weight(m2)", &two).0, ["weight=0", "weight=2.499"]);
    assert_eq!(derived("Speed: String", "Speed(m1) <> Speed(m2)", &[]).0, ["speed=FAST"]);
    assert_eq!(derived("", "Customer(m2) == Customer(m1).toUpper()", &[]).0, ["customer=\"ADA\""]);

    let (names, mut models) = derived("", "Limit(m1) < Limit(m2)", &[]);
    assert_eq!((names.len(), models.len()), (4, 5), "the source is run once");
    models.iter_mut().for_each(|model| model["limit"] = json!(0));
    assert!(models.iter().all(|model| *model == models[0]));
}

#[test]
fn missing_objects_are_made_and_several_attributes_change_if_one_will_not_do() {
    let names = derived("Bonus: Int = bonus.price", "Bonus(m2) == Limit(m1) and Limit(m2) == Limit(m1) + 1", &[]).0;
    assert_eq!(names, ["bonus.price=10 limit=11"]);
    let names = derived("Sum: Int = items.price->sum()", "Sum(m2) == Sum(m1) - 1", &[]).0;
    assert_eq!(names, ["items.0.price=2", "items.1.price=4", "items.2.price=2"]);
}

#[test]
fn a_seed_repeats_its_follow_ups() {
    let with = |seed| derived("", "Limit(m1) < Limit(m2)", &[("seed", seed)]).0;
    assert_eq!(with("1"), with("1"));
    assert_ne!(with("1"), with("2"));
}

#[test]
fn a_relation_that_cannot_fail_is_vacuous() {
    let folder = Folder::shop();
    for (precondition, why) in [
        ("Limit(m1) > 50 and Limit(m2) > 0", "vacuous: no source model meets `Limit(m1) > 50`"),
        ("Limit(m2) > 90", "vacuous: no follow-up was found"),
        ("Limit(m1) == Limit(m2)", "vacuous: only identical pairs"),
        ("m1 == m2", "vacuous: only identical pairs"),
        ("Limit(m1) / 0 > 1", "it divides by zero"),
    ] {
        let program = folder.program("", &format!("[ {precondition} implies Total(m1) == Total(m2) ]")).unwrap();
        all_are(&folder.run(&program, &[], |_| unreachable!()), Status::Error, why);
    }
}

#[test]
fn supplied_follow_ups_replace_derived_ones_and_are_checked() {
    let folder = Folder::shop();
    folder.write("models/order/mr1/less.json", &ORDER.replace("10", "4").replace("Ada", "Bo"));
    folder.write("models/order/mr1/more.json", &ORDER.replace("10", "11"));
    let program = folder.program("", "[ Limit(m1) > Limit(m2) implies Total(m1) < Total(m2) ]").unwrap();
    let verdicts = folder.run(&program, &[], |model| json!({"Total": model["limit"]}));
    all_are(&verdicts[..1], Status::Failed, "in 3 of 3 tries");
    says(&verdicts[0].details, "MR1: [Limit(m1) = 10] > [Limit(m2) = 4] implies [Total(m1) = 10] < [Total(m2) = 4]");
    all_are(&verdicts[1..], Status::Skipped, "does not meet the precondition");
    says(&lines(&program.survey(&Options::default()).warnings), "also differ in customer, which MR1 does not mention");
}

#[test]
fn an_output_that_is_missing_or_of_another_type_is_an_error() {
    let folder = Folder::shop();
    let program = folder.program("", "[ Limit(m1) > Limit(m2) implies Total(m1) == Total(m2) ]").unwrap();
    for (answer, why) in [
        (json!({}), "no output `Total`"),
        (json!({"Total": "n/a"}), "must be a whole number"),
        (json!({"Total": null}), "must be a whole number"),
        (json!({"Total": 1, "$truncated": "at 1"}), "truncated: at 1"),
    ] {
        all_are(&folder.run(&program, &[], |_| answer.clone()), Status::Error, why);
    }
}

#[test]
fn a_recording_is_matched_by_its_columns_and_must_agree_with_itself() {
    let folder = Folder::shop();
    folder.write("answers.csv", "\u{feff}Answers\r\nLimit;Total\r\n10.0;7\r\n9;8\r\n1;1\r\n1;2\r\n;\r\n");
    let program = folder.program("", "[ Limit(m1) > Limit(m2) implies Total(m1) >= Total(m2) ]").unwrap();
    let processor =
        folder.processor("replay = { file = 'answers.csv', match.limit = '{model.limit}' }", &[("follow_ups", "3")]);
    let verdicts = run(&program, &processor, &Server::new(|_, _| unreachable!()));
    all_are(&verdicts[..1], Status::Error, "no output `Total` on which rows 5, 6 agree");
    all_are(&verdicts[1..2], Status::Skipped, "nothing was recorded for limit");
    all_are(&verdicts[2..], Status::Failed, "it was not repeated");
}

//! What would pass without having tested anything.

use serde_json::json;

use super::*;

fn judge(postcondition: &str) -> Vec<Verdict> {
    let folder = Folder::shop();
    let program = folder.program("", &format!("[ Limit(m1) > Limit(m2) implies {postcondition} ]")).unwrap();
    let found = |order: &Json| if order["limit"] == 10 { json!([7, 8]) } else { json!([]) };
    folder.run(&program, &[], |order| json!({"Total": order["limit"], "Found": found(order)}))
}

#[test]
fn a_relation_that_never_has_anything_to_check_is_vacuous() {
    for idle in [
        "Total(m1) > 9999 implies Total(m1) == Total(m2)",
        "if Total(m1) > 9999 then Total(m1) == Total(m2) else true endif",
        "Found(m1)->excludesAll(Found(m2))",
        "Found(m1)->intersection(Found(m2))->isEmpty()",
        "Found(m1)->includesAll(Found(m2)) and Found(m2)->forAll(id | id > 0)",
    ] {
        all_are(&judge(idle)[..1], Status::Error, "vacuous: each pair held only by");
    }
    for real in [
        "Total(m2) > 8 implies Total(m1) > Total(m2)",
        "Found(m1)->excludesAll(Found(m2)) and Total(m1) > Total(m2)",
        "Found(m1)->excludes(9)",
    ] {
        all_are(&judge(real), Status::Passed, "");
    }
}

#[test]
fn ids_that_name_nothing_prove_nothing() {
    let folder = Folder::shop();
    let judge = |postcondition: &str, total: u32, found: Json| {
        let program = folder.program("", &format!("[ Limit(m1) > Limit(m2) implies {postcondition} ]")).unwrap();
        folder.run(&program, &[], |_| json!({"Total": total, "Found": found}))
    };
    let includes = "Found(m1)->includesAll(Found(m2))";
    all_are(&judge(includes, 2, json!([7, null])), Status::Error, "the output `Found` holds a null");
    for blank in [json!([]), json!(["", " "]), json!([{}])] {
        all_are(&judge(includes, 2, blank.clone())[..1], Status::Error, "vacuous");
        all_are(&judge("Found(m1) == Found(m2)", 0, blank)[..1], Status::Error, "vacuous");
    }
    all_are(&judge(includes, 2, json!(["", "a"])), Status::Passed, "");
}

#[test]
fn a_number_is_not_taken_to_differ_from_its_digits() {
    for mixed in ["Found(m1)->excludes('7')", "Found(m1)->forAll(id | id <> '7')", "Found(m1) <> Set{'7', '8'}"] {
        all_are(&judge(mixed), Status::Error, "it compares the String \"7\" with the number 7");
    }
}

#[test]
fn conditions_that_cannot_fail_and_models_that_would_not_run_are_refused() {
    let folder = Folder::shop();
    for (relation, complaint) in [
        ("[ Limit(m1) > Limit(m2) implies Total(m1) == Total( m1 ) ]", "compares an output with itself"),
        ("[ Limit(m1) > Limit(m2) implies Found(m2)->includesAll(Found(m2)) ]", "compares an output with itself"),
        ("[ Speed(m2) <> 'FSAT' implies Total(m1) == Total(m2) ]", "Speed has no literal `FSAT`"),
        ("[ Set{'FAST', 'slow'}->includes(Speed(m2)) implies Total(m1) == Total(m2) ]", "did you mean `SLOW`?"),
    ] {
        says(&folder.program("Speed: String", relation).unwrap_err(), complaint);
    }
    for stray in ["more/f.json", "order/f.json", "ordre/MR1/f.json", "order/MR1/more/f.json"] {
        let path = folder.write(&format!("models/{stray}"), ORDER);
        let refused = folder.program("", "[ Limit(m1) > Limit(m2) implies Total(m1) > Total(m2) ]").unwrap_err();
        says(&refused, &format!("{stray}: this model would not be used"));
        std::fs::remove_file(path).unwrap();
    }
}

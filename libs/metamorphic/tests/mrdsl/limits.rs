//! Programs and answers past the limits in docs/metamorphic.md.

use serde_json::json;

use super::*;

const RELATION: &str = "[ Limit(m1) > Limit(m2) implies Total(m1) >= Total(m2) ]";

#[test]
fn a_deep_model_is_refused() {
    let folder = Folder::shop();
    folder.write("models/deep.xml", &format!("<Order>{}{}</Order>", "<bonus>".repeat(110), "</bonus>".repeat(110)));
    says(&folder.program("", RELATION).err().unwrap(), "nested more than 100 deep");
}

#[test]
fn too_many_pairs_are_an_error() {
    let folder = Folder::shop();
    for n in 0..317 {
        folder.write(&format!("models/order/MR/{n}.json"), ORDER);
    }
    let relation = "MR = [ Limit(m1) >= Limit(m2) and Limit(m1) >= Limit(m3) implies Total(m2) == Total(m3) ]";
    let verdicts = folder.run(&folder.program("", relation).unwrap(), &[], |_| json!({"Total": 1}));
    all_are(&verdicts, Status::Error, "100,000 pairs");
}

#[test]
fn a_feature_that_takes_too_long_is_an_error() {
    let folder = Folder::shop();
    folder.write("models/order.json", &json!({"eClass": "Order", "notes": vec!["a"; 10_000]}).to_string());
    let body = "let all = notes in all->forAll(a | all->forAll(b | all->notEmpty()))";
    let program =
        folder.program(&format!("Slow: Boolean = {body}"), "[ Slow(m1) and m1 == m2 implies Total(m1) == Total(m2) ]");
    all_are(&folder.run(&program.unwrap(), &[], |_| json!({"Total": 1})), Status::Error, "50 million steps");
}

#[test]
fn endless_pages_are_a_truncated_result() {
    let folder = Folder::shop();
    let definition = "[[http.operation]]\noutputs.Total = '{found.count}'\n\
                      paging = { items = 'data', id = 'id', size = 1 }\n\
                      [[http.operation.request]]\nurl = '{settings.url}/{page.number}'\nquery.limit = '{model.limit}'";
    folder.write("models/order.json", r#"{"eClass": "Order", "limit": 10}"#);
    let processor = folder.processor(definition, &[("url", "http://api.invalid"), ("follow_ups", "1")]);
    let server = Server::new(|_, before| answer(200, json!({"data": [{"id": before}]})));
    all_are(&run(&folder.program("", RELATION).unwrap(), &processor, &server), Status::Error, "over 10,000 pages");
}

use serde_json::json;

use super::*;

#[test]
fn ocl_bodies_have_their_values() {
    let cases = [
        ("Int", "items->collect(price * 2)->sum()", "22"),
        ("Int", "items.price->asSet()->size() + items.price->count(3)", "4"),
        ("Int", "items->select(i | i.oclIsTypeOf(Item))->size() * 10 + items->reject(oclIsKindOf(Item))->size()", "20"),
        ("Int", "items->any(price > 4).oclAsType(Gift).price + favourite.price", "10"),
        ("Int", "items->sortedBy(0 - price)->first().price", "5"),
        ("Int", "items->product(notes->asSet())->size()", "6"),
        ("Int", "items->collectNested(self.notes)->flatten()->size()", "9"),
        ("Int", "let n : Int = Limit in if n > 3 then n mod 4 else 0 endif", "2"),
        ("Double", "1 + limit / 4 * 2 - weight", "3.5"),
        ("Boolean", "items->forAll(price < limit) and items->exists(price = 5) and items->one(price = 5)", "true"),
        ("Boolean", "items->isUnique(price) or notes->isEmpty() or notes->excludes('a')", "false"),
        ("Boolean", "bonus.oclIsUndefined() and bonus.price.oclIsInvalid() and speed = Speed::SLOW", "true"),
        ("Boolean", "bonus.price > 1 and false", "false"),
        ("Boolean", "notes->includesAll(Set{'a', 'b'}) and notes->excludesAll(Set{'c'})", "true"),
        ("String", "customer.toUpper().concat('!')", "\"ADA!\""),
        ("List", "notes->excluding('b')->including('z')->reverse()", r#"{"z", "a", "a"}"#),
        ("List", "notes->replace('a', 'x')->subList(0, 2)->add(notes->get(notes->indexOf('b')))", r#"{"x", "b", "b"}"#),
        ("Set", "notes", r#"{"a", "b"}"#),
    ];
    let folder = Folder::shop();
    for (kind, body, value) in cases {
        let feature = format!("context Order def: F: {kind} = {body}");
        let program = folder.program(&feature, "[ F(m1) == F(m1) implies ~(Total(m1) <> ~1) ]").unwrap();
        let verdicts = folder.run(&program, &[], |_| json!({"Total": -1}));
        all_are(&verdicts, Status::Passed, "");
        says(&verdicts[0].details, &format!("[F(m1) = {value}]"));
    }
}

#[test]
fn mistakes_are_placed_and_explained() {
    let good = "[ Limit(m1) > Limit(m2) implies Total(m1) >= Total(m2) ]";
    let deep = format!("F: Int = {}1{}", "(".repeat(5000), ")".repeat(5000));
    let long = format!("F: Int = 1{}", " + 1".repeat(5000));
    let cases = [
        ("F: Int = limt", good, ":3:10: the class Order has no property `limt`; did you mean `limit`?"),
        ("F: Int = customer", good, ":3:10: `F` is declared as a whole number, and this is a String"),
        ("F: Int = limit / 2", good, "this is a real number"),
        ("F: Int = items->sise()", good, ":3:17: a collection has no operation `sise`; did you mean `size`?"),
        ("F: Int = items->select(price)->size()", good, "`select` needs a condition"),
        ("F: Boolean = speed = Speed::QUICK", good, "Speed has no literal `QUICK`"),
        ("context Ordre def: F: Int = 1", good, ":3:9: the meta-model has no class `Ordre`"),
        ("F: Int := \"my.Feature\"", good, "Java classes are not run"),
        ("Limit: Int", good, "`Limit` is declared twice"),
        (&deep, good, "too long or too deep"),
        (&long, good, "too long or too deep"),
        ("", "[ Limit(m1) > Limit(m4) implies Total(m1) > 0 ]", ":5:21: no model is named `m4`"),
        (
            "",
            "[ Limit(m1) > 'a' implies Total(m1) > 0 ]",
            ":5:3: this operator cannot join a whole number and a String",
        ),
        ("", "[ Total(m1) > 0 implies Total(m2) > 0 ]", "outputs are not known before the run"),
        ("", "[ Limit(m1) > 0 implies Limit(m2) > 0 ]", "it would test nothing"),
        ("", "[ Limit(m1) > 0 ]", ":5:17: expected `implies`, found `]`"),
    ];
    let folder = Folder::shop();
    for (feature, relation, complaint) in cases {
        says(&folder.program(feature, relation).unwrap_err(), complaint);
    }
}

#[test]
fn xmi_and_json_give_one_model_and_refuse_what_the_meta_model_lacks() {
    let (folder, relation) = (Folder::shop(), "Same = [ m1 == m2 implies Total(m1) == Total(m2) ]");
    let xmi = "\u{feff}<s:Order xmlns:s='s' xmlns:xsi='http://www.w3.org/2001/XMLSchema-instance' customer='Ada' limit='10'\r\n\
        weight='2.50' speed='SLOW' favourite='//@items.1'><items price='3'/><items xsi:type='s:Gift' price='5'/><items price='3'/>\
        <notes>a</notes><notes>b</notes><notes>a</notes></s:Order>";
    folder.write("models/order/same/copy.xmi", xmi);
    says(&folder.program("", relation).unwrap().survey(&Options::default()).relations[0], "1 supplied");

    for (file, text, complaint) in [
        ("xmi", xmi.replace("weight=", "wieght="), "bad.xmi:2:1: the class Order has no property `wieght`"),
        ("xmi", xmi.replace("2.50", "2,50"), "\"2,50\" is not a real number"),
        ("xmi", xmi.replace("items.1", "items.7"), "`//@items.7` names no object"),
        ("json", ORDER.replace("\"weight\": 2.5", "\"limit\": 3"), "`limit` of Order takes one value"),
        ("json", ORDER.replace("\"price\": 5", "\"price\": null"), "this Gift needs `price`"),
        ("json", ORDER.replace("Gift", "Order"), "as one of Item, Gift"),
        ("json", ORDER.replace("10", "10.5"), "is not a whole number"),
    ] {
        let path = folder.write(&format!("models/bad.{file}"), &text);
        says(&folder.program("", relation).unwrap_err(), complaint);
        std::fs::remove_file(path).unwrap();
    }
}

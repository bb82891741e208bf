use relaylab_scenario::{Instruction, Key, PlatformEvent, Remote, SCHEMA, Sensing, Writer};

use super::load;

#[test]
fn each_mistake_is_reported_with_its_file_and_line() {
    let mistakes = [
        ("<key name='ok'>\n</scenario>", "a.xml:3:1: malformed XML"),
        ("<key name=ok/></scenario>", "a.xml:2:1: malformed XML in <key>"),
        ("<key name='ok'/>", "a.xml:1:1: <scenario> is never closed"),
        ("  <press/></scenario>", "a.xml:2:3: unknown element <press>; the steps are key, text"),
        ("<key name='dwon'/></scenario>", "a.xml:2:1: `name`: unknown key `dwon`; expected one of up, down"),
        ("<key/></scenario>", "a.xml:2:1: <key> needs the attribute name"),
        ("<key name='ok' time='2'/></scenario>", "a.xml:2:1: <key> has no attribute `time`; it takes name, times"),
        ("<key name='ok' times='0'/></scenario>", "a.xml:2:1: `times`: `0` is not a whole number"),
        ("<check/></scenario>", "a.xml:2:1: <check> needs one of the attributes screen, focus"),
        ("<check text=' '/></scenario>", "a.xml:2:1: `text`: it is empty"),
        ("<check healthy='false'/></scenario>", "a.xml:2:1: `healthy`: write \"true\""),
        ("<wait timeout='5s'/></scenario>", "a.xml:2:1: <wait> needs a screen, an event or a check"),
        ("<check screen='a' timeout='5'/></scenario>", "a.xml:2:1: `timeout`: `5` is not a duration"),
        ("<text>${whom}</text></scenario>", "a.xml:2:1: there is no property `whom`"),
        ("<text>a &nbsp; b</text></scenario>", "a.xml:2:9: malformed XML"),
        ("down</scenario>", "a.xml:2:1: stray text"),
        ("</scenario>", "a.xml:1:1: <scenario> has no steps"),
        ("<launch/></scenario><scenario/>", "a.xml:2:21: this comes after </scenario>"),
        ("<include file='none.xml'/></scenario>", "a.xml:2:1: cannot read none.xml"),
        (
            "<include file='parts/b.xml'/></scenario>",
            "parts/b.xml:1:11: an include cycle: a.xml -> parts/b.xml -> a.xml",
        ),
        ("<on screen='s' run='a.xml'/></scenario>", "a.xml:2:1: the handler would run itself for ever"),
    ];
    for (body, expected) in mistakes {
        let files = [
            ("a.xml", &*format!("<scenario>\n{body}")),
            ("parts/b.xml", "<scenario><include file='../a.xml'/></scenario>"),
        ];
        let said = load(&files).unwrap_err().to_string();
        assert!(said.starts_with(expected), "{body}: {said}");
    }
}

#[test]
fn deep_nesting_is_refused() {
    let text = format!("<scenario>{}", "<repeat times='1'>".repeat(100_000));
    assert!(load(&[("a.xml", &text)]).unwrap_err().message.contains("deeper than the limit"));
}

#[test]
fn a_file_reads_the_same_however_an_editor_saved_it() {
    let text = "\u{feff}<?xml version='1.0'?>\r\n<!-- é -->\r\n<scenario xmlns:xsi='x' xsi:noNamespaceSchemaLocation='s.xsd'>\r\n\
                \t<text>\r\n\t\t${who} &amp; <![CDATA[<b>]]> ${age:-9} $${who}\r\n\t</text>\r\n<key name=' OK '></key></scenario>";
    let scenario = load(&[("a.xml", text)]).unwrap();
    let [typed, pressed] = &scenario.files[0].steps[..] else { panic!("two steps") };
    assert!(matches!(&typed.instruction, Instruction::Text(text) if text == "Zoë & <b> 9 ${who}"), "{typed:?}");
    assert!(matches!(pressed.instruction, Instruction::Key { key: Key::Ok, times: 1 }));
    assert_eq!((typed.line, pressed.line), (4, 7));
}

#[test]
fn what_is_written_stays_text() {
    let (hostile, mut steps) = (r#"</text><key name="ok"/> ${who} & 'x' --"#, Writer::default());
    steps.comment(hostile);
    steps.text(hostile);
    [Key::Up, Key::Up].into_iter().for_each(|key| steps.key(key));
    let scenario = load(&[("a.xml", &steps.document(&[("name", hostile)], &Sensing::default()))]).unwrap();
    let [typed, pressed] = &scenario.files[0].steps[..] else { panic!("two steps") };
    assert!(matches!(&typed.instruction, Instruction::Text(text) if text == hostile));
    assert!(matches!(pressed.instruction, Instruction::Key { key: Key::Up, times: 2 }));
    assert_eq!(scenario.settings.name.unwrap(), hostile);
}

#[test]
fn the_schema_has_every_word() {
    let keys = Key::ALL.iter().map(Key::to_string);
    let words = keys
        .chain(PlatformEvent::ALL.iter().map(ToString::to_string))
        .chain(Remote::ALL.iter().map(ToString::to_string));
    words.for_each(|word| assert!(SCHEMA.contains(&format!(r#"<xs:enumeration value="{word}"/>"#)), "{word}"));
}

//! The JUnit report: a suite for each device, with Surefire's elements for earlier attempts.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use relaylab_protocol::{Status, TestResult};

use crate::{Report, printable};

type Xml<'a> = Writer<io::BufWriter<&'a mut dyn Write>>;

/// JUnit has no `not_run` and no known failure, so the first is an error and the second a skip: a CI system that
/// reads this file then agrees with the exit code.
fn element_of(result: &TestResult) -> Option<&'static str> {
    match result.status {
        Status::Passed => None,
        Status::Failed if !result.is_excused() => Some("failure"),
        Status::Failed | Status::Skipped => Some("skipped"),
        Status::Error | Status::NotRun => Some("error"),
    }
}

fn seconds(ms: f64) -> String {
    format!("{:.3}", ms / 1000.0)
}

fn counts<'a>(results: impl Iterator<Item = &'a TestResult> + Clone) -> [(&'static str, String); 4] {
    let count = |element| results.clone().filter(|result| element_of(result) == Some(element)).count().to_string();
    let tests = results.clone().count().to_string();
    [("tests", tests), ("failures", count("failure")), ("errors", count("error")), ("skipped", count("skipped"))]
}

fn pairs<'a>(attributes: &'a [(&'static str, String)]) -> impl Iterator<Item = (&'a str, &'a str)> {
    attributes.iter().map(|(name, value)| (*name, value.as_str()))
}

pub fn write_junit(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut by_device: BTreeMap<&str, Vec<&TestResult>> = BTreeMap::new();
    report.ledger.results().for_each(|result| by_device.entry(&result.device).or_default().push(result));
    let mut xml = Writer::new_with_indent(io::BufWriter::with_capacity(64 << 10, out), ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    // Jenkins's schema allows no count of skips on the root.
    xml.create_element("testsuites")
        .with_attribute(("name", report.run.pack.as_str()))
        .with_attributes(pairs(&counts(report.ledger.results())[..3]))
        .with_attribute(("time", seconds(report.duration_ms()).as_str()))
        .write_inner_content(|xml| {
            by_device.iter().try_for_each(|(device, results)| suite(xml, report, device, results))
        })?;
    xml.get_mut().write_all(b"\n")?;
    xml.get_mut().flush()
}

fn suite(xml: &mut Xml<'_>, report: &Report, device: &str, results: &[&TestResult]) -> io::Result<()> {
    let run = &report.run;
    // Jenkins splits a class name at its dots, into packages.
    let class = format!("{}.{}", run.pack.replace('.', "_"), device.replace('.', "_"));
    let about = [
        ("name", format!("{} on {device}", run.pack)),
        ("hostname", device.into()),
        ("timestamp", run.created.strftime("%Y-%m-%dT%H:%M:%S").to_string()),
        ("time", seconds(results.iter().filter_map(|result| result.duration_ms).fold(0.0, |sum, ms| sum + ms))),
    ];
    let element = xml.create_element("testsuite").with_attributes(pairs(&about));
    element.with_attributes(pairs(&counts(results.iter().copied()))).write_inner_content(|xml| {
        xml.create_element("properties").write_inner_content(|xml| {
            let (id, version) = (("run".to_owned(), run.id.to_string()), ("version".to_owned(), run.version.clone()));
            for (name, value) in [id, version].into_iter().chain(run.options.labels.clone()) {
                let attributes = [("name", &*printable(&name)), ("value", &*printable(&value))];
                xml.create_element("property").with_attributes(attributes).write_empty()?;
            }
            Ok(())
        })?;
        // GitLab shows only the first of the cases that share a name.
        let mut seen: HashMap<&str, u32> = HashMap::new();
        results.iter().try_for_each(|result| {
            let name = match *seen.entry(&result.test).and_modify(|count| *count += 1).or_insert(1) {
                1 => printable(&result.test),
                count => format!("{} #{count}", printable(&result.test)).into(),
            };
            case(xml, report, &class, &name, result)
        })
    })?;
    Ok(())
}

fn case(xml: &mut Xml<'_>, report: &Report, class: &str, name: &str, result: &TestResult) -> io::Result<()> {
    let time = seconds(result.duration_ms.unwrap_or_default());
    let element =
        xml.create_element("testcase").with_attributes([("classname", class), ("name", name), ("time", &time)]);
    if result.status == Status::Passed && result.replaces.is_none() && result.log.is_empty() {
        return element.write_empty().map(drop);
    }
    element.write_inner_content(|xml| {
        element_of(result).map(|name| outcome(xml, name, result)).transpose()?;
        for earlier in report.ledger.earlier(result) {
            let name = match (result.status, earlier.status) {
                (Status::Passed, Status::Failed) => "flakyFailure",
                (Status::Passed, Status::Error) => "flakyError",
                (_, Status::Failed) => "rerunFailure",
                (_, Status::Error) => "rerunError",
                _ => continue,
            };
            outcome(xml, name, earlier)?;
        }
        if !result.log.is_empty() {
            xml.create_element("system-out").write_text_content(BytesText::new(&printable(&result.log.text())))?;
        }
        Ok(())
    })?;
    Ok(())
}

fn outcome(xml: &mut Xml<'_>, name: &str, result: &TestResult) -> io::Result<()> {
    let message = result.message.as_deref().unwrap_or(result.status.as_str());
    let message = match result.known_bug.as_ref().filter(|_| result.is_excused()) {
        Some(bug) => format!("known failure, {bug}: {message}"),
        None => message.into(),
    };
    let message = printable(&message);
    let element = xml.create_element(name).with_attribute(("message", message.lines().next().unwrap_or_default()));
    let element = element.with_attribute(("type", result.status.as_str()));
    match name {
        "failure" | "error" | "skipped" => element.write_text_content(BytesText::new(&message)).map(drop),
        _ => element.write_empty().map(drop),
    }
}

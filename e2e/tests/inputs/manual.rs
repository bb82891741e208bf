//! The manual's links, commands and options.

use std::collections::BTreeMap;

use relaylab_e2e::manual::{examples, pages};
use relaylab_e2e::{Lab, Output, binary, repository};

#[test]
fn every_link_leads_somewhere() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|character: char| !character.is_alphanumeric() && !"-_".contains(character), "")
    };
    for (path, page) in pages() {
        let links = page.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let own = repository().join(&path);
            let target = if file.is_empty() { own } else { own.with_file_name(file) };
            assert!(target.exists(), "{path} links to {link}");
            let has_anchor = |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted);
            assert!(
                wanted.is_empty() || std::fs::read_to_string(target).is_ok_and(has_anchor),
                "{path} links to {link}"
            );
        }
    }
}

#[test]
fn every_command_and_option_exists() {
    let (lab, mut helps) = (Lab::default(), BTreeMap::new());
    let mut help = |words: &[&str]| {
        let ask = || Output::of(lab.command(binary(words[0])).args(&words[1..]).arg("--help")).exits(0).stdout;
        helps.entry(words.join(" ")).or_insert_with(ask).clone()
    };
    let mut checked = 0;
    for (path, page) in pages() {
        let inline = page.split("```").step_by(2).flat_map(|text| text.split('`').skip(1).step_by(2));
        for line in inline.chain(examples(&page, "sh").into_iter().flat_map(|example| example.split(['\n', '|', '&'])))
        {
            let words = line.split_whitespace().skip_while(|word| word.contains('='));
            let words: Vec<_> = words.take_while(|word| !["--", "#"].contains(word)).collect();
            if !words.first().is_some_and(|word| ["harness", "relay", "microagent", "partner-agent"].contains(word)) {
                continue;
            }
            let mut depth = 1;
            while words.get(depth).is_some_and(|word| word.starts_with(char::is_lowercase))
                && help(&words[..depth]).contains("Commands:")
            {
                depth += 1;
            }
            let text = help(&words[..depth]);
            for option in words.iter().filter(|word| word.starts_with("--") && !words.contains(&"COMMAND")) {
                let is_listed = text.split([' ', ',', '\n', '[']).any(|word| option.split('=').next() == Some(word));
                assert!(is_listed, "{path}: `{line}` has an unknown option");
                checked += 1;
            }
        }
    }
    assert!(checked > 50, "{checked}");
}

#[test]
fn every_example_of_a_test_is_valid_but_for_the_files_that_it_names() {
    let (lab, mut checked) = (Lab::default(), 0);
    for (path, page) in pages() {
        for example in examples(&page, "toml").into_iter().filter(|text| text.contains("[[test]]")) {
            let head = if example.starts_with("name") { "" } else { "name = 'p'\nversion = '1'\n" };
            lab.write("p/pack.toml", format!("{head}{example}"));
            let output = lab.harness(&["check", "p"]);
            let is_about_a_file =
                |line: &str| ["has no file", "no file of the pack"].iter().any(|text| line.contains(text));
            let mut complaints = output.stderr.lines().filter(|line| line.contains("pack.toml:"));
            assert!(complaints.all(is_about_a_file), "{path}: {output}");
            checked += 1;
        }
    }
    assert!(checked > 8, "{checked}");
}

//! How GoogleTest and libtest programs list their cases and run chosen ones.

use relaylab_protocol::{Format, limits};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedCase {
    /// As the format's reader will name it.
    pub name: String,
    /// The program lists it, but will neither run nor report it.
    pub disabled: bool,
}

/// The arguments that make a program list its cases.
pub fn list_arguments(format: Format) -> Vec<String> {
    match format {
        Format::Gtest => vec!["--gtest_list_tests".into()],
        _ => vec!["--list".into()],
    }
}

/// The arguments that make a program run only these cases.
pub fn select_arguments(format: Format, cases: &[String]) -> Vec<String> {
    match format {
        Format::Gtest => vec![format!("--gtest_filter={}", cases.join(":"))],
        _ => std::iter::once("--exact".into()).chain(cases.iter().cloned()).collect(),
    }
}

/// libtest then names a case when it ends, so a crash of another can come between its name and its result.
pub fn runs_in_parallel(format: Format, argv: &[String]) -> bool {
    let is_serial = argv.iter().any(|word| word == "--test-threads=1")
        || argv.array_windows().any(|[option, value]| option == "--test-threads" && value == "1");
    format == Format::Libtest && !is_serial
}

pub fn parse(format: Format, output: &[u8]) -> Vec<ListedCase> {
    let text = String::from_utf8_lossy(output);
    if format != Format::Gtest {
        let names = text.lines().filter_map(|line| line.strip_suffix(": test").or(line.strip_suffix(": benchmark")));
        return names.map(|name| ListedCase { name: name.into(), disabled: false }).collect();
    }
    let mut suite = None;
    let mut cases = Vec::new();
    for line in text.lines() {
        let word = line.split("  # ").next().unwrap_or_default().trim();
        let is_name = !word.is_empty() && !word.contains(' ');
        match suite {
            Some(suite) if is_name && line.starts_with("  ") => {
                let name = format!("{suite}{word}");
                cases.push(ListedCase {
                    disabled: name.split(['.', '/']).any(|part| part.starts_with("DISABLED_")),
                    name,
                });
            }
            // Each of its cases repeats it, and no more of a name is kept.
            _ if is_name && word.ends_with('.') => suite = Some(&word[..word.floor_char_boundary(limits::NAME_BYTES)]),
            _ => {}
        }
    }
    cases
}

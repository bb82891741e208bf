//! `${name}` and `${name:-default}` in a scenario's text.

use std::collections::BTreeMap;

/// Gives a property's value: `None` if there is no such property, `Some(None)` if only a run will tell.
pub type Properties<'a> = &'a dyn Fn(&str) -> Option<Option<String>>;

/// `None` if only a run will tell. `$${` stands for `${`.
pub fn expand(text: &str, properties: Properties<'_>) -> Result<Option<String>, String> {
    let (mut expanded, mut rest, mut is_known) = (String::new(), text, true);
    while let Some((before, after)) = rest.split_once("${") {
        expanded += before;
        if before.ends_with('$') {
            expanded.push('{');
            rest = after;
            continue;
        }
        let (inside, after) = after.split_once('}').ok_or("`${` is never closed; write `$${` for the characters")?;
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        match (properties(name), default) {
            (Some(Some(value)), _) => expanded += &value,
            (Some(None), _) => is_known = false,
            (None, Some(default)) => expanded += default,
            (None, None) => {
                return Err(format!("there is no property `{name}`; declare it in pack.toml, or give it with --set"));
            }
        }
        rest = after;
    }
    Ok(is_known.then(|| expanded + rest))
}

/// For a run, in which every value is known.
pub fn expand_with(text: &str, values: &BTreeMap<String, String>) -> Result<String, String> {
    expand(text, &|name| values.get(name).cloned().map(Some)).map(Option::unwrap_or_default)
}

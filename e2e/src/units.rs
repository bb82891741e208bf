//! Pieces of packs that many tests need.

/// A `[[test]]` that runs `shell`, with `more` keys.
pub fn unit(name: &str, shell: &str, more: &str) -> String {
    format!("[[test]]\nname = '{name}'\ncommand = ['sh', '-c', '''{shell}''']\n{more}\n")
}

/// A command that says that it has started, and ends when the test lets it.
pub fn gate(name: &str) -> String {
    format!(
        "echo $$ > $LAB/{name}.tmp; mv $LAB/{name}.tmp $LAB/{name}.started; until [ -e $LAB/{name}.go ]; do sleep 0.02; done"
    )
}

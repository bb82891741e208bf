fn main() {
    relaylab_aspects_weaver::weave("src/program.rs", &["aspects"]);
}

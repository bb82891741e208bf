//! Empty databases on a PostgreSQL server.

use std::process::Command;

use crate::Output;

/// The URL of the server that `.ci/with-postgres` has started.
pub fn shared_server() -> String {
    std::env::var("RELAYLAB_TEST_POSTGRES_URL").expect("run this under .ci/with-postgres")
}

/// Answers with the URL of a new schema, which is much quicker to make than a database.
pub fn new_database(server: &str) -> String {
    let schema = format!("lab_{}", fastrand::u64(..));
    Output::of(Command::new("psql").args([server, "-c", &format!("CREATE SCHEMA {schema}")])).exits(0);
    format!("{server}?options[search_path]={schema}")
}

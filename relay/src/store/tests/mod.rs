//! The store's behaviour, on both databases.

mod fixture;
mod intake;
mod lab;
mod scheduling;

/// Makes a test on SQLite and one on PostgreSQL out of each `async fn(Fixture)`.
macro_rules! on_both_databases {
    ($($name:ident),+ $(,)?) => {
        mod sqlite {$(
            #[tokio::test]
            async fn $name() {
                super::$name(super::Fixture::sqlite().await).await;
            }
        )+}

        mod postgres {$(
            #[tokio::test]
            #[ignore = "needs a PostgreSQL server, named in RELAYLAB_TEST_POSTGRES_URL"]
            async fn $name() {
                super::$name(super::Fixture::postgres().await).await;
            }
        )+}
    };
}
use on_both_databases;

use std::sync::Arc;

use relaylab_protocol::*;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, Executor as _};
use uuid::Uuid;

use crate::clock::now_ms;
use crate::store::{Identity, *};

pub struct Fixture {
    pub store: Store,
    database: Database,
    _folder: Option<tempfile::TempDir>,
}

#[derive(Clone, Copy)]
pub struct Agent {
    pub device: i64,
    pub session: Uuid,
}

pub fn code<T>(outcome: Result<T>) -> Option<ProblemCode> {
    match outcome {
        Ok(_) => None,
        Err(StoreError::Refused(problem)) => Some(problem.code),
        Err(error) => panic!("{error}"),
    }
}

/// The events of a unit whose cases end as given, as in `"a:passed b:failed"`.
pub fn unit(index: u32, attempt: u32, cases: &str) -> Vec<Value> {
    let result =
        |case: &str| case.split_once(':').map(|(case, status)| json!({"result": {"case": case, "status": status}}));
    let started = json!({"started": {"unit": index, "attempt": attempt}});
    [started].into_iter().chain(cases.split(' ').filter_map(result)).chain([json!({"ended": {}})]).collect()
}

pub fn finished(mut events: Vec<Value>) -> Vec<Value> {
    events.push(json!({"finished": {"count": events.len() + 1}}));
    events
}

impl Fixture {
    pub async fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let database = Database::SqliteFile(folder.path().join("a lab ?#%.db"));
        Self::open(database, Some(folder)).await
    }

    pub async fn postgres() -> Self {
        let server = std::env::var("RELAYLAB_TEST_POSTGRES_URL").expect("RELAYLAB_TEST_POSTGRES_URL");
        let schema = format!("test_{}", Uuid::new_v4().simple());
        let mut connection = sqlx::PgConnection::connect(&server).await.unwrap();
        connection.execute(AssertSqlSafe(format!("CREATE SCHEMA {schema}"))).await.unwrap();
        let mut url = url::Url::parse(&server).unwrap();
        url.query_pairs_mut().append_pair("options[search_path]", &schema);
        Self::open(Database::Url(url.into()), None).await
    }

    async fn open(database: Database, _folder: Option<tempfile::TempDir>) -> Self {
        Self { store: Store::open(&database, Policy::default()).await.unwrap(), database, _folder }
    }

    /// Another relay on the same database.
    pub async fn relay_at(&self, address: &str) -> Store {
        let store = Store::open(&self.database, Policy::default()).await.unwrap();
        _ = store.shared.identity.set(Identity { address: address.into(), ..Identity::default() });
        store.write(Join).await.unwrap();
        store
    }

    pub async fn agent(&self, name: &str) -> Agent {
        self.device(name, DeviceKind::Agent).await
    }

    pub async fn device(&self, name: &str, kind: DeviceKind) -> Agent {
        let token_hash = Digest::of(name.as_bytes());
        self.store.write(Enroll(Enrolment { name: name.into(), kind, token_hash })).await.unwrap();
        self.restart(self.store.caller(token_hash).await.unwrap().unwrap().device.unwrap(), None).await
    }

    pub async fn restart(&self, device: i64, job: Option<Uuid>) -> Agent {
        let profile = Profile { executes: ["command".into()].into(), ..Profile::default() };
        let hello = Hello { session: Uuid::new_v4(), profile, confidential: true, job };
        let agent = Agent { device, session: hello.session };
        let greet = |replaces| self.store.write(Greet { device, hello: hello.clone(), replaces });
        if let Some(earlier) = greet(None).await.unwrap() {
            assert_eq!(greet(earlier.parse().ok()).await.unwrap(), None);
        }
        agent
    }

    /// A bundle with the units `u0`, `u1` and so on.
    pub async fn bundle(&self, units: u32) -> Digest {
        self.bundle_of((0..units).map(|index| format!("u{index}"))).await
    }

    pub async fn bundle_of(&self, names: impl IntoIterator<Item = String>) -> Digest {
        let unit = |name| json!({"name": name, "timeout": 1000, "severity": 3, "action": {"command": {}}});
        let units: Vec<_> = names.into_iter().map(unit).collect();
        let manifest = json!({"format": 1, "name": "pack", "version": "1", "type": "runtime", "units": units});
        let digest = Digest::of(manifest.to_string().as_bytes());
        let manifest = Arc::new(serde_json::from_value(manifest).unwrap());
        self.store.write(AddBundle { digest, size: Some(1), manifest }).await.unwrap();
        digest
    }

    pub async fn start(&self, units: u32, options: RunOptions) -> RunId {
        self.submit(NewRun::new(self.bundle(units).await, options)).await.unwrap().id
    }

    pub async fn submit(&self, request: NewRun) -> Result<Run> {
        self.store.write(StartRun { request, owner: "tester".into(), sealed_secrets: None, web_url: None }).await
    }

    pub async fn claim(&self, Agent { device, session }: Agent) -> Option<Job> {
        self.store.write(Claim { device, session: Some(session) }).await.unwrap()
    }

    pub async fn post(
        &self,
        Agent { device, session }: Agent,
        job: &Job,
        first: usize,
        events: &[Value],
    ) -> Result<Ack> {
        let batch = NumberedEvents::parse(json!({"first": first, "events": events}).to_string().as_bytes())?;
        Ok(self.store.write(Intake { job: job.id, executor: Executor::Agent { device, session }, batch }).await??)
    }

    /// Sweeps as if this many seconds had passed with the relay serving.
    pub async fn after(&self, seconds: i64) {
        Sweeper::new(self.store.clone()).sweep(now_ms() + seconds * 1000).await.unwrap();
    }

    pub async fn feed(&self, run: RunId, after: u64) -> FeedPage {
        serde_json::from_str(&self.store.feed(run, &FeedQuery { after, wait_ms: 0, output: true }).await.unwrap().json)
            .unwrap()
    }

    /// The verdict, if there is one, and each final result, after checking that the feed and the counts agree.
    pub async fn outcome(&self, run: RunId) -> String {
        let (page, mut ledger) = (self.feed(run, 0).await, relaylab_report::Ledger::default());
        page.entries.into_iter().for_each(|entry| ledger.apply(entry));
        assert_eq!(ledger.summary, self.store.run(run).await.unwrap().summary);
        let results: Vec<_> = ledger.results().map(|result| format!("{}:{}", result.test, result.status)).collect();
        format!("{} {}", page.end.map_or("open", |end| end.verdict.as_str()), results.join(" "))
    }
}

//! The least that axum and sqlx can do for the same requests: a durable row for each run, claim and result, and a
//! channel to each device. It checks no token, keeps no lease, judges nothing and has no index.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use anyhow::Result;
use axum::extract::{self, Query, State};
use axum::http::HeaderMap;
use axum::routing::post;
use axum::serve::ListenerExt;
use axum::{Json, Router};
use relaylab_protocol::*;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection, QueryBuilder, SqliteConnection};
use tokio::sync::{Mutex, mpsc, oneshot};
use uuid::Uuid;

use crate::fleet::TOKEN_PREFIX;

/// A run's number, a name, a state and a duration.
type Row = (i64, String, &'static str, Option<f64>);
type Write = (Vec<Row>, oneshot::Sender<()>);
type Inbox = (mpsc::UnboundedSender<(i64, Digest)>, Mutex<mpsc::UnboundedReceiver<(i64, Digest)>>);

struct Bare {
    writer: mpsc::UnboundedSender<Write>,
    inboxes: parking_lot::Mutex<HashMap<String, Arc<Inbox>>>,
    runs: AtomicI64,
}

impl Bare {
    async fn store(&self, rows: Vec<Row>) {
        let (reply, stored) = oneshot::channel();
        _ = self.writer.send((rows, reply));
        stored.await.expect("the writer commits");
    }

    fn inbox(&self, device: &str) -> Arc<Inbox> {
        let new = || {
            let (sender, receiver) = mpsc::unbounded_channel();
            Arc::new((sender, Mutex::new(receiver)))
        };
        self.inboxes.lock().entry(device.into()).or_insert_with(new).clone()
    }
}

pub async fn serve(folder: &Path) -> Result<()> {
    let options = SqliteConnectOptions::new().filename(folder.join("bare.db")).create_if_missing(true);
    let options = options.journal_mode(SqliteJournalMode::Wal).synchronous(SqliteSynchronous::Full);
    let mut database = options.disable_statement_logging().connect().await?;
    sqlx::query("CREATE TABLE facts (run INTEGER, name TEXT, state TEXT, ms REAL)").execute(&mut database).await?;
    let (writer, writes) = mpsc::unbounded_channel();
    let router = Router::new()
        .route("/api/v1/runs", post(start_run))
        .route("/api/v1/agent/poll", post(poll))
        .route("/api/v1/jobs/{job}/events", post(take_events))
        .fallback(async |_: axum::body::Bytes| Json(()))
        .with_state(Arc::new(Bare { writer, inboxes: Default::default(), runs: AtomicI64::new(1) }));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    eprintln!("serving on http://{}", listener.local_addr()?);
    let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
    tokio::try_join!(async { Ok(axum::serve(listener, router).await?) }, write(database, writes)).map(drop)
}

/// Commits all that waits in one transaction.
async fn write(mut database: SqliteConnection, mut writes: mpsc::UnboundedReceiver<Write>) -> Result<()> {
    let mut group = Vec::new();
    while writes.recv_many(&mut group, 1024).await > 0 {
        let mut transaction = database.begin().await?;
        let all: Vec<_> = group.iter().flat_map(|(rows, _)| rows).collect();
        let mut rows = &all[..];
        for size in [256, 32, 4, 1] {
            while let Some((chunk, rest)) = rows.split_at_checked(size) {
                let mut insert = QueryBuilder::new("INSERT INTO facts ");
                insert.push_values(chunk, |mut values, (run, name, state, ms)| {
                    values.push_bind(run).push_bind(name).push_bind(state).push_bind(ms);
                });
                insert.build().execute(&mut *transaction).await?;
                rows = rest;
            }
        }
        transaction.commit().await?;
        group.drain(..).for_each(|(_, reply)| _ = reply.send(()));
    }
    Ok(())
}

async fn start_run(bare: State<Arc<Bare>>, Json(NewRun { bundle, options, .. }): Json<NewRun>) -> Json<Run> {
    let (id, device) = (bare.runs.fetch_add(1, Ordering::Relaxed), options.selector.iter().map(Selector::to_string));
    let device: String = device.collect();
    bare.store(vec![(id, device.clone(), "queued", None)]).await;
    _ = bare.inbox(&device).0.send((id, bundle));
    Json(Run {
        id: RunId(id),
        pack: String::new(),
        version: String::new(),
        bundle,
        owner: String::new(),
        options,
        rerun_of: None,
        devices: vec![device],
        left_out: Vec::new(),
        units: 1,
        created: Default::default(),
        cancelled: false,
        summary: Summary::default(),
        end: None,
    })
}

async fn poll(bare: State<Arc<Bare>>, Query(wait): Query<Wait>, headers: HeaderMap) -> Json<Option<Job>> {
    let token = headers.get("authorization").and_then(|value| value.to_str().ok()?.split_once(TOKEN_PREFIX));
    let device = token.unwrap_or_default().1;
    let inbox = bare.inbox(device);
    let next = tokio::time::timeout(Duration::from_millis(wait.wait_ms), async { inbox.1.lock().await.recv().await });
    let Ok(Some((run, bundle))) = next.await else { return Json(None) };
    bare.store(vec![(run, device.into(), "claimed", None)]).await;
    Json(Some(Job {
        id: Uuid::from_u128(run as u128),
        run: RunId(run),
        bundle,
        role: DEVICE_ROLE.into(),
        roles: Default::default(),
        properties: Properties::new(),
        has_secrets: false,
        unattended: false,
        tasks: Vec::new(),
        open_ended: false,
        lease: Millis::seconds(60),
    }))
}

async fn take_events(bare: State<Arc<Bare>>, job: extract::Path<Uuid>, Json(batch): Json<Batch>) -> Json<Ack> {
    let row = |event| match event {
        Event::Result(result) => Some((job.as_u128() as i64, result.case?, result.status.as_str(), result.duration_ms)),
        _ => None,
    };
    let rows: Vec<_> = batch.events.into_iter().filter_map(row).collect();
    if !rows.is_empty() {
        bare.store(rows).await;
    }
    Json(Ack { closed: false })
}

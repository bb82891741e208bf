//! Sends a job's spool to the relay, from its start: the relay checks repeats against what it has.

use std::collections::VecDeque;
use std::time::Duration;

use futures_util::TryStreamExt;
use relaylab_client::{Body, Client, ClientError};
use relaylab_protocol::{LostArtifact, NewArtifact, ProblemCode};
use tokio::sync::watch;
use tokio_util::io::ReaderStream;

use crate::job::{ActiveJob, JobError};
use crate::spool::{self, Note};

/// How long new events wait for company. Each batch costs both ends a sync, which slows short units down.
const LINGER: Duration = Duration::from_millis(100);
/// They share the relay's commits and the round trips. Results wait for no more than these.
const UPLOADS_AT_ONCE: usize = 4;

struct Sender<'a> {
    job: &'a ActiveJob,
    delivered: &'a watch::Sender<Option<u64>>,
    sent: u64,
    artifacts: VecDeque<(NewArtifact, u64)>,
}

/// Returns when the relay has acknowledged the job's last event.
pub(crate) async fn deliver(job: &ActiveJob, delivered: &watch::Sender<Option<u64>>) -> Result<(), JobError> {
    let mut sender = Sender { job, delivered, sent: 0, artifacts: VecDeque::new() };
    sender.post(&[]).await?;
    let mut offset = 0;
    loop {
        job.spool.filled.notified().await;
        let _either_way = tokio::time::timeout(LINGER, job.spool.urgent.notified()).await;
        let spool = job.spool.clone();
        let read = tokio::task::spawn_blocking(move || spool.read_lines(offset)).await.map_err(std::io::Error::from)?;
        let Ok(bytes) = read else {
            // The executor has said why, and waits for room as well.
            tokio::time::sleep(LINGER).await;
            job.spool.hurry();
            continue;
        };
        offset += bytes.len() as u64;
        let mut events = Vec::new();
        for line in spool::lines(&bytes) {
            match spool::parse_note(line) {
                Some(Note::Artifact { artifact, size }) => sender.artifacts.push_back((artifact, size)),
                Some(_) => {}
                None => events.push(line),
            }
        }
        // Results go before artifacts, and artifacts before the event that ends the job.
        let is_over = events.last().is_some_and(|line| spool::is_last_event(line));
        let (now, last) = events.split_at(events.len() - usize::from(is_over && !sender.artifacts.is_empty()));
        if !now.is_empty() {
            sender.post(now).await?;
        }
        let due = if is_over { sender.artifacts.len() } else { sender.artifacts.len().min(UPLOADS_AT_ONCE) };
        let due: Vec<_> = sender.artifacts.drain(..due).map(Ok).collect();
        if !due.is_empty() {
            let upload = |(artifact, size)| sender.upload(artifact, size);
            futures_util::stream::iter(due).try_for_each_concurrent(UPLOADS_AT_ONCE, upload).await?;
            job.spool.hurry();
        }
        if !last.is_empty() {
            sender.post(last).await?;
        }
        if is_over {
            return Ok(());
        }
    }
}

impl Sender<'_> {
    async fn post(&mut self, events: &[&[u8]]) -> Result<(), ClientError> {
        let ActiveJob { uplink, spool, control, .. } = self.job;
        let post = |client| Client::post_events(client, spool.job.id, self.sent, events.iter().copied());
        if uplink.call(self.job.longest_pause(), post).await?.closed {
            control.cancel();
        }
        self.sent += events.len() as u64;
        self.delivered.send_replace(Some(self.sent));
        Ok(())
    }

    async fn upload(&self, artifact: NewArtifact, size: u64) -> Result<(), ClientError> {
        let ActiveJob { uplink, spool, .. } = self.job;
        // The inner error is one that trying again would not mend.
        let upload = async |client: &Client| {
            let body = match tokio::fs::File::open(spool.artifact_path(artifact.sha256)).await {
                Ok(file) => Body::wrap_stream(ReaderStream::with_capacity(file, 128 << 10)),
                Err(error) => return Ok(Err(error.to_string())),
            };
            match client.upload_artifact(spool.job.id, &artifact, body, size).await {
                Err(error) if is_lasting(&error) => Ok(Err(error.to_string())),
                sent => sent.map(Ok),
            }
        };
        let Err(reason) = uplink.call(self.job.longest_pause(), upload).await? else { return Ok(()) };
        tracing::error!("cannot send the artifact {}: {reason}", artifact.name);
        let lost = LostArtifact { name: artifact.name, reason };
        uplink.call(self.job.longest_pause(), |client| client.report_lost_artifact(spool.job.id, &lost)).await
    }
}

fn is_lasting(error: &ClientError) -> bool {
    matches!(error, ClientError::TooLargeForProxy { .. })
        || matches!(error.code(), Some(ProblemCode::Invalid | ProblemCode::TooLarge))
}

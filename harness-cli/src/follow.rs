//! Reads a run's feed to its end, through outages of the relay.

use std::time::{Duration, Instant};

use relaylab_client::{Backoff, Client, ClientError};
use relaylab_protocol::{Entry, FeedQuery, Millis, Run, RunEnd, RunId, RunsQuery};
use relaylab_report::{Ledger, Report};

use crate::asking::Asker;
use crate::failure::Failure;
use crate::progress::Progress;
use crate::terminal::{self, WARNING};

/// How soon a wait is explained, and then how often the explanation is checked.
const QUIET_MS: [u64; 2] = [500, 2000];
/// How long Ctrl-C waits for a relay that does not answer.
const CANCEL_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, clap::Args)]
pub struct Patience {
    /// How long to keep trying when the relay goes away in mid-run
    #[arg(long, value_name = "TIME", default_value = "10m")]
    pub reconnect: Millis,
}

impl Patience {
    pub async fn retry<T, F: Future<Output = Result<T, ClientError>>>(
        self,
        request: impl Fn() -> F,
    ) -> Result<T, ClientError> {
        let mut outage: Option<(Instant, Backoff)> = None;
        loop {
            match (request().await, &mut outage) {
                (Err(error), None) if error.is_transient() => {
                    terminal::note(&format!("{WARNING}Trying again for up to {}:{WARNING:#} {error}", self.reconnect));
                    outage = Some((Instant::now(), Backoff::up_to(Duration::from_secs(1))));
                }
                (Err(error), Some((since, backoff)))
                    if error.is_transient() && since.elapsed() < self.reconnect.as_duration() =>
                {
                    backoff.pause().await;
                }
                (answer, _) => return answer,
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnInterrupt {
    Cancel,
    Leave,
}

pub struct Follower<'a> {
    pub client: &'a Client,
    pub patience: Patience,
    pub progress: Progress,
    /// Where prompts can be answered.
    pub dashboard: String,
}

impl Follower<'_> {
    /// `interrupted` is made before the run starts, so that no signal slips through in between.
    pub async fn follow(
        mut self,
        run: Run,
        on_interrupt: OnInterrupt,
        interrupted: impl Future<Output = ()>,
    ) -> Result<Report, Failure> {
        let (client, patience, id) = (self.client, self.patience, run.id);
        let goes_on = format!("run {id} may still be going: `harness watch {id}`");
        let handle_interrupts = async {
            interrupted.await;
            if on_interrupt == OnInterrupt::Cancel {
                let again = relaylab_microagent::stop_requested();
                terminal::note(&format!("{WARNING}Cancelling.{WARNING:#} Interrupt again to leave at once."));
                let cancelled = tokio::time::timeout(CANCEL_PATIENCE, patience.retry(|| client.cancel_run(id))).await;
                if matches!(cancelled, Ok(Ok(()))) {
                    again.await;
                }
            }
        };
        let mut ledger = Ledger::default();
        let end = tokio::select! {
            end = self.read_to_end(id, &mut ledger) => end.map_err(|error| Failure::Lab(format!("{error}; {goes_on}")))?,
            () = handle_interrupts => return Err(Failure::Lab(format!("interrupted; {goes_on}"))),
        };
        drop(self);
        ledger.into_report(run, end).map_err(Failure::lab)
    }

    async fn read_to_end(&mut self, run: RunId, ledger: &mut Ledger) -> Result<RunEnd, ClientError> {
        let mut query = FeedQuery { after: 0, wait_ms: QUIET_MS[0], output: self.progress.wants_output() };
        let mut asker = Asker::default();
        let mut next_check = Instant::now() + Duration::from_millis(QUIET_MS[0]);
        loop {
            let page = tokio::select! {
                page = self.patience.retry(|| self.client.feed(run, &query)) => page?,
                line = asker.typed() => {
                    asker.submit(self.client, &line).await;
                    continue;
                }
            };
            query.after = page.cursor;
            for entry in page.entries {
                self.progress.entry(&entry);
                if !self.progress.hides(&entry) {
                    asker.entry(&entry);
                }
                ledger.apply(entry);
            }
            if page.end.is_none() && Instant::now() >= next_check {
                query.wait_ms = QUIET_MS[1];
                next_check = Instant::now() + Duration::from_millis(QUIET_MS[1]);
                self.progress.waiting(self.client.waiting(run).await.unwrap_or_default());
            }
            self.progress.flush(ledger, asker.is_asking());
            asker.show(self.client, &self.dashboard).await;
            if let Some(end) = page.end {
                return Ok(end);
            }
        }
    }
}

/// Reads what a run has reported so far. `on_output` asks for units' output as well.
pub async fn read_so_far(
    client: &Client,
    run: RunId,
    mut on_output: Option<&mut dyn FnMut(&Entry)>,
) -> Result<(Ledger, Option<RunEnd>), Failure> {
    let mut query = FeedQuery { output: on_output.is_some(), ..FeedQuery::default() };
    let mut ledger = Ledger::default();
    loop {
        let page = client.feed(run, &query).await?;
        for entry in page.entries {
            on_output.iter_mut().for_each(|on_output| on_output(&entry));
            ledger.apply(entry);
        }
        if page.end.is_some() || std::mem::replace(&mut query.after, page.cursor) == page.cursor {
            return Ok((ledger, page.end));
        }
    }
}

/// A run's number, or `last`.
#[derive(Clone, Copy)]
pub struct RunChoice(Option<RunId>);

impl std::str::FromStr for RunChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "last" { Ok(Self(None)) } else { RunId::try_from(text.to_owned()).map(Some).map(Self) }
    }
}

impl RunChoice {
    pub async fn find(self, client: &Client) -> Result<Run, Failure> {
        match self.0 {
            Some(id) => Ok(client.run(id).await?),
            None => {
                let latest = client.runs(&RunsQuery { limit: Some(1), ..RunsQuery::default() }).await?.pop();
                latest.ok_or_else(|| Failure::usage("this lab has no runs yet; `harness run PACK` starts one"))
            }
        }
    }
}

/// The report of a run that has ended.
pub async fn finished(client: &Client, choice: RunChoice) -> Result<Report, Failure> {
    let run = choice.find(client).await?;
    match read_so_far(client, run.id, None).await? {
        (ledger, Some(end)) => ledger.into_report(run, end).map_err(Failure::lab),
        _ => Err(Failure::Usage(format!("run {0} is still going; `harness watch {0}` waits for it", run.id))),
    }
}

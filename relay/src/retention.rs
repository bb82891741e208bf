//! Deletes runs that ended long ago, and then the bundles and artifacts that nothing needs any more.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use relaylab_protocol::Millis;

use crate::api::App;
use crate::blobs::Shelf;
use crate::store::{DeleteOldRuns, DoomBlobs, ForgetBlob};

const LONGEST_PAUSE: Duration = Duration::from_secs(600);
/// Leaves the database to others between two steps.
const BREATH: Duration = Duration::from_millis(10);
/// How long an upload may take.
const LONGEST_GRACE: Millis = Millis::seconds(24 * 3600);

/// Runs until it is dropped.
pub(crate) async fn run(app: Arc<App>, keep: Millis) {
    loop {
        if let Err(error) = clean_up(&app, keep).await {
            tracing::error!(%error, "cannot delete old runs and their files");
        }
        tokio::time::sleep((keep.as_duration() / 2).clamp(BREATH, LONGEST_PAUSE)).await;
    }
}

async fn clean_up(app: &App, keep: Millis) -> Result<(), Box<dyn Error + Send + Sync>> {
    while app.store.write(DeleteOldRuns { keep }).await? {
        tokio::time::sleep(BREATH).await;
    }
    if app.blobs.has_several_labs().await? {
        return Err(
            "another lab uses the same blob storage, so no file is deleted; give each a prefix of its own".into()
        );
    }
    for shelf in Shelf::ALL {
        let mut page = Some(String::new());
        while let Some(after) = page {
            let doomed;
            (doomed, page) = app.store.write(DoomBlobs { shelf, after, grace: keep.min(LONGEST_GRACE) }).await?;
            for blob in doomed.into_iter().take_while(ForgetBlob::may_be_deleted) {
                app.blobs.delete(blob.shelf, blob.digest).await?;
                app.store.write(blob).await?;
            }
            tokio::time::sleep(BREATH).await;
        }
    }
    Ok(())
}

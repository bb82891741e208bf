//! One process as the agent of several devices: the machine that it runs on, and those that it stands in for.

use std::path::Path;
use std::sync::Arc;

use futures_util::future::join_all;
use relaylab_protocol::DeviceKind;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::folders::Folders;
use crate::stand_in::{self, Reach};
use crate::{Agent, AgentConfig, AgentError, DeviceConfig, agent};

/// The devices in a stand-in file. Each has a state folder of its own inside the host's.
pub(crate) fn stand_ins(file: &Path, host: &AgentConfig) -> Result<Vec<AgentConfig>, AgentError> {
    let devices =
        stand_in::read(file, Some(&host.device.name)).map_err(|error| AgentError::Usage(error.to_string()))?;
    let config = |device: crate::StandIn| AgentConfig {
        kind: if matches!(device.reach, Reach::Tv(_)) { DeviceKind::Browser } else { DeviceKind::Agent },
        device: DeviceConfig {
            name: device.name.clone(),
            state_dir: host.device.state_dir.join("stand-ins").join(&device.name),
            stand_in: Some(Arc::new(device)),
            aspect_sources: Default::default(),
            ..host.device.clone()
        },
        ..host.clone()
    };
    Ok(devices.into_iter().map(config).collect())
}

/// Enrols the devices that are new.
pub(crate) async fn enroll(devices: Vec<AgentConfig>) -> Result<(), AgentError> {
    for config in devices {
        match config.kind {
            DeviceKind::Browser => _ = agent::sign_in(&config, &Folders::open(&config.device)?).await?,
            _ => Agent::start(config).await?.greet().await?,
        }
    }
    Ok(())
}

/// Works until `stop`, or until every device has had to give up. One that does leaves the others working.
pub(crate) async fn serve(devices: Vec<AgentConfig>, stop: &CancellationToken) -> Result<(), AgentError> {
    let is_alone = devices.len() == 1 && devices[0].device.stand_in.is_none();
    let work = devices.into_iter().map(|config| {
        let span =
            if is_alone { tracing::Span::none() } else { tracing::error_span!("device", name = config.device.name) };
        let log = |error: &AgentError| _ = (!is_alone).then(|| tracing::error!("stopped: {error}"));
        async move { serve_one(config, stop).await.inspect_err(log) }.instrument(span)
    });
    let outcome = join_all(work).await.into_iter().collect();
    if stop.is_cancelled() { Ok(()) } else { outcome }
}

async fn serve_one(config: AgentConfig, stop: &CancellationToken) -> Result<(), AgentError> {
    if let Some(tv) = config.device.stand_in.as_ref().filter(|_| config.kind == DeviceKind::Browser) {
        return stand_in::keep_tv(&config, tv, stop).await;
    }
    match stop.run_until_cancelled(Agent::start(config)).await {
        Some(agent) => agent?.serve(stop.clone()).await,
        None => Ok(()),
    }
}

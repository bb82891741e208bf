//! Who may do what. Each handler names its caller's role by the extractor that it takes first.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::FromRequestParts;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use parking_lot::Mutex;
use relaylab_protocol::ProblemCode::{Forbidden, Invalid, Unauthenticated};
use relaylab_protocol::{Digest, Role, SESSION_HEADER, Token};
use uuid::Uuid;

use super::device_web::DeviceWeb;
use super::{ApiError, App, Result};
use crate::presence::{Visit, Visitor};
use crate::store::{Caller, Executor};
use crate::wakeups::Topic;
use axum::http::HeaderMap;

/// How long a token that another relay revoked may go on working here, if the news of that is lost.
const CACHE_LIFE: Duration = Duration::from_secs(5);

/// Remembers valid tokens for a moment, so that most requests need no query to authenticate.
pub(crate) struct Callers {
    in_memory: Option<(Digest, Caller)>,
    /// Filled since the given time.
    recent: Mutex<(Instant, HashMap<Digest, Caller>)>,
}

impl Callers {
    pub fn new(in_memory: Option<(Digest, Caller)>) -> Self {
        Self { in_memory, recent: Mutex::new((Instant::now(), HashMap::new())) }
    }

    fn forget(&self) {
        *self.recent.lock() = (Instant::now(), HashMap::new());
    }

    fn recall(&self, hash: Digest) -> Option<Caller> {
        if self.recent.lock().0.elapsed() > CACHE_LIFE {
            self.forget();
        }
        let in_memory = self.in_memory.as_ref().filter(|(known, _)| *known == hash);
        in_memory.map(|(_, caller)| caller.clone()).or_else(|| self.recent.lock().1.get(&hash).cloned())
    }

    /// A look-up that began before the last revocation may be out of date, and is not kept.
    fn remember(&self, hash: Digest, caller: &Caller, looked_up: Instant) {
        let (since, callers) = &mut *self.recent.lock();
        if looked_up > *since {
            callers.insert(hash, caller.clone());
        }
    }
}

impl App {
    /// Call after a token has been revoked.
    pub(super) fn forget_callers(&self) {
        self.callers.forget();
        self.store.shared.wakeups.announce(&[Topic::Tokens]);
    }

    /// Runs until it is dropped.
    pub async fn follow_revocations(self: Arc<Self>) {
        let mut subscription = self.store.shared.wakeups.subscribe(Topic::Tokens);
        loop {
            subscription.woken().await;
            self.callers.forget();
        }
    }
}

/// The hash of the request's token.
pub(super) fn bearer(headers: &HeaderMap) -> Result<Digest> {
    let header = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    match header {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(Token::from(token).hash()),
        _ => Err(Unauthenticated.because("this request needs a token: send `Authorization: Bearer TOKEN`").into()),
    }
}

async fn authenticate(parts: &Parts, app: &App, roles: &[Role]) -> Result<Caller> {
    let hash = bearer(&parts.headers)?;
    let caller = match app.callers.recall(hash) {
        Some(caller) => caller,
        None => {
            let began = Instant::now();
            let unknown = || Unauthenticated.because("the relay does not know this token, or it has been revoked");
            let caller = app.store.caller(hash).await?.ok_or_else(unknown)?;
            app.callers.remember(hash, &caller, began);
            caller
        }
    };
    if caller.role != Role::Device && parts.extensions.get::<DeviceWeb>().is_some() {
        return Err(Unauthenticated.because("only a device's token works on this listener").into());
    }
    if !roles.contains(&caller.role) {
        let needed = roles.iter().map(|role| role.as_str()).collect::<Vec<_>>().join(" or ");
        let Caller { name, role, .. } = caller;
        return Err(Forbidden
            .because(format!("this needs a token with the role {needed}, and {name} has {role}"))
            .into());
    }
    Ok(caller)
}

macro_rules! role_extractor {
    ($(#[$doc:meta])* $name:ident: $($role:ident),+) => {
        $(#[$doc])*
        pub(super) struct $name(#[allow(dead_code, reason = "some handlers need only the check")] pub Caller);

        impl FromRequestParts<Arc<App>> for $name {
            type Rejection = ApiError;

            async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
                authenticate(parts, app, &[$(Role::$role),+]).await.map(Self)
            }
        }
    };
}

role_extractor!(Admin: Admin);
role_extractor!(Tester: Tester, Admin);
role_extractor!(Viewer: Viewer, Tester, Admin);
role_extractor!(
    /// Whoever has a device's token, with no session: it speaks about the device, and takes no job.
    Keeper: Device
);
role_extractor!(
    /// An operator, or a device whose right to this thing the handler must check.
    Reader: Viewer, Tester, Admin, Device
);

/// Someone who may add a device.
pub(super) struct Enroller {
    /// An invitation is good for one name.
    pub only: Option<String>,
}

impl FromRequestParts<Arc<App>> for Enroller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        match authenticate(parts, app, &[Role::Enroll, Role::Admin]).await {
            Ok(_) => Ok(Self { only: None }),
            Err(refusal) => {
                Ok(Self { only: Some(app.store.invited_name(bearer(&parts.headers)?).await?.ok_or(refusal)?) })
            }
        }
    }
}

/// A device, before it has a session. The request counts as a sign of life while it lasts.
pub(super) struct Device {
    pub id: i64,
    pub visit: Visit,
}

impl Device {
    fn of(caller: &Caller, app: &App) -> Option<Self> {
        caller.device.map(|id| Self { id, visit: app.store.shared.presence.visit(Visitor::Device(id)) })
    }

    fn in_session(self, parts: &Parts) -> Result<Agent> {
        let session = parts.headers.get(SESSION_HEADER).and_then(|value| Uuid::try_parse_ascii(value.as_bytes()).ok());
        let session =
            session.ok_or_else(|| Invalid.because(format!("send the session's id in the header {SESSION_HEADER}")))?;
        Ok(Agent { device: self.id, session, visit: self.visit })
    }
}

impl FromRequestParts<Arc<App>> for Device {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let caller = authenticate(parts, app, &[Role::Device]).await?;
        Self::of(&caller, app).ok_or_else(|| Forbidden.because("this token belongs to no device").into())
    }
}

/// A device that names its session. The store checks that the session has not been fenced.
pub(super) struct Agent {
    pub device: i64,
    pub session: Uuid,
    pub visit: Visit,
}

impl FromRequestParts<Arc<App>> for Agent {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        Device::from_request_parts(parts, app).await?.in_session(parts)
    }
}

/// Someone who may write to a job.
pub(super) enum Participant {
    Agent(Agent),
    Tester(Caller),
}

impl Participant {
    pub fn executor(&self) -> Executor {
        match self {
            Self::Agent(agent) => Executor::Agent { device: agent.device, session: agent.session },
            Self::Tester(_) => Executor::Importer,
        }
    }
}

impl FromRequestParts<Arc<App>> for Participant {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let caller = authenticate(parts, app, &[Role::Device, Role::Tester, Role::Admin]).await?;
        match Device::of(&caller, app) {
            Some(device) => device.in_session(parts).map(Self::Agent),
            None => Ok(Self::Tester(caller)),
        }
    }
}

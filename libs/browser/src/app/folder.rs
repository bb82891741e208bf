//! Serves a folder to a browser on this machine.

use std::io;
use std::path::Path;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::HOST;
use axum::response::IntoResponse;
use axum::serve::ListenerExt;
use tokio::sync::oneshot;
use tower_http::services::ServeDir;

/// Stops when it is dropped.
pub(super) struct FolderServer {
    /// Its name is random, so that other users of the machine and other sites cannot read the folder.
    pub origin: String,
    _running: oneshot::Sender<()>,
}

impl FolderServer {
    pub fn start(root: &Path) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
        listener.set_nonblocking(true)?;
        // Browsers take every name under `localhost` for this machine.
        let host = format!("{}.localhost:{}", uuid::Uuid::new_v4().simple(), listener.local_addr()?.port());
        let (origin, files) = (format!("http://{host}"), ServeDir::new(root));
        let answer =
            async move |request: Request| match request.headers().get(HOST).is_some_and(|asked| *asked == *host) {
                true => files.clone().try_call(request).await.map_err(|_| StatusCode::NOT_FOUND).into_response(),
                false => StatusCode::FORBIDDEN.into_response(),
            };
        let (running, stopped) = oneshot::channel();
        let serve = async move {
            let listener = tokio::net::TcpListener::from_std(listener)?.tap_io(|stream| _ = stream.set_nodelay(true));
            tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
            io::Result::Ok(stopped.await)
        };
        std::thread::spawn(move || runtime.block_on(serve));
        Ok(Self { origin, _running: running })
    }
}

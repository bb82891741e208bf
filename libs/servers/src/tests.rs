//! Damaged requests and orders, given to a server that listens nowhere.

use futures_util::FutureExt;
use relaylab_damage::{fuzz, fuzz_text};
use relaylab_protocol::ServerKind;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

struct NoFiles;

impl Files for NoFiles {
    fn size<'a>(&'a self, _: &'a str) -> BoxFuture<'a, io::Result<Option<u64>>> {
        async { Ok(None) }.boxed()
    }

    fn read<'a>(&'a self, path: &'a str, _: Range<u64>) -> BoxFuture<'a, io::Result<ByteStream>> {
        panic!("{path} is read")
    }
}

fn server(kind: ServerKind) -> Arc<Server> {
    let (files, certificate, faults) = (Some("www".into()), Default::default(), Default::default());
    let spec = ServerSpec { name: "s".into(), kind, files, script: None, certificate, faults };
    Arc::new(Server::new(spec, Arc::new(NoFiles), None, CancellationToken::new()))
}

fn run<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(work)
}

/// The start of what the server answers.
async fn exchange(server: &Arc<Server>, request: &[u8]) -> String {
    let (mut client, stream) = tokio::io::duplex(request.len() + 4096);
    client.write_all(request).await.unwrap();
    client.shutdown().await.unwrap();
    let (shaper, mut answer) = (shaping::Shaper::new(server.clone()), Vec::new());
    let read = async { client.take(4096).read_to_end(&mut answer).await.unwrap() };
    let _a_bad_request_is_an_error =
        tokio::join!(http::serve(server, stream, ([127, 0, 0, 1], 1).into(), &shaper), read);
    String::from_utf8_lossy(&answer).into()
}

#[test]
fn damaged_ranges_stay_inside_the_file() {
    for header in ["bytes=10-19", "bytes=-5", "bytes=99-"] {
        fuzz_text(header, header, |header| {
            let is_part = |size| match ByteRange::of(Some(header), size) {
                ByteRange::Part { range, .. } => {
                    assert!(range.start < range.end && range.end <= size, "{range:?} of {size}");
                    true
                }
                _ => false,
            };
            [0, 1, u64::MAX, 100].map(is_part)[3]
        });
    }
}

#[test]
fn damaged_requests() {
    for (request, end) in [
        ("GET /bytes/100?a=%20 HTTP/1.1\r\nRange: bytes=26-28\r\n\r\n", "\r\nabc"),
        ("GET /redirect/0 HTTP/1.1\r\n\r\n", "arrived"),
        ("POST /echo HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n", "\r\nhi"),
    ] {
        let name = request.lines().next().unwrap();
        fuzz(name, request, |bytes| run(exchange(&server(ServerKind::Http), bytes)).ends_with(end));
    }
}

#[test]
fn damaged_orders() {
    for (kind, operation, arguments) in [
        (ServerKind::Udp, "set", r#"{"delay":1000,"loss":0.5,"cut_at":null,"echo":false}"#),
        (ServerKind::Tcp, "send", r#"{"data":[0,255,10]}"#),
        (
            ServerKind::Http,
            "respond",
            r#"{"path":"/a%20b","times":1,"status":204,"headers":{"Content-Length":"2"},"body":"hi"}"#,
        ),
        (
            ServerKind::Http,
            "expect",
            r#"{"method":"get","path":"/a%20b","headers":{"Host":"h"},"contains":"b","times":1}"#,
        ),
    ] {
        fuzz(operation, arguments, |bytes| {
            let (server, Ok(arguments)) = (server(kind), serde_json::from_slice(bytes)) else { return false };
            let is_obeyed = run(control::perform(&server, operation, arguments, None)).is_ok();
            if kind.serves_files() {
                run(exchange(&server, b"GET /a%20b HTTP/1.1\r\nHost: h\r\n\r\n"));
            }
            is_obeyed
        });
    }
}

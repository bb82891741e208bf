//! A session's answers to single requests, sound and damaged. Whole tests, through the relay, are in `e2e`.

use std::future::pending;
use std::io::{self, Write};
use std::ops::Range;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use relaylab_damage::{fuzz, fuzz_text};
use relaylab_protocol::OtaProtocol::{self, Hawkbit, Mender, Midp};
use relaylab_protocol::{CancelPhase, Millis, OtaFaults, OtaFile, OtaOffer, OtaTest};
use relaylab_servers::ByteStream;
use serde_json::Value;

use super::*;

const DEPLOYMENTS: &str = "/api/devices/v1/deployments/device/deployments";
const MANIFEST: &str = "Manifest-Version: 1.0\r\nMIDlet-Name: Caf\r\n é\r\nMIDlet-1: A, , a.A\r\n\r\nName: a\r\n";
const HEADER_INFO: &str = r#"{"payloads": [{"type": "rootfs-image"}], "artifact_provides": {"artifact_name": "r2"}}"#;

struct OneFile(Bytes);

impl Files for OneFile {
    fn size<'a>(&'a self, _: &'a str) -> BoxFuture<'a, io::Result<Option<u64>>> {
        async { Ok(Some(self.0.len() as u64)) }.boxed()
    }

    fn read<'a>(&'a self, _: &'a str, range: Range<u64>) -> BoxFuture<'a, io::Result<ByteStream>> {
        let part = self.0.slice(range.start as usize..range.end as usize);
        async { Ok(stream::iter([Ok(part)]).boxed()) }.boxed()
    }
}

struct Unattended;

impl Bench for Unattended {
    async fn run_step(&self, _: &[String], _: Properties) -> StepEnd {
        pending().await
    }

    async fn ask(&self, _: Request) -> Answer {
        pending().await
    }

    async fn notice(&self, _: String) {}

    async fn cancelled(&self) {
        pending().await
    }
}

fn run<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(work)
}

/// A session that has made its offer; `None` if the file cannot be offered.
fn offering(protocol: OtaProtocol, file: &[u8], faults: OtaFaults) -> Option<Session> {
    let offer = OtaOffer {
        file: OtaFile::Bundled("update".into()),
        expect: vec![protocol.final_reports()[0].into()],
        sequence: Vec::new(),
        instructions: None,
        page: None,
        basic_auth: None,
        attributes: Properties::new(),
        bare: false,
        signature: None,
        certificates: Vec::new(),
        faults,
    };
    let (steps, step_files, reboot_timeout) = (Default::default(), Vec::new(), Millis::seconds(600));
    let setting = Setting {
        device: "board".into(),
        has_agent: false,
        is_unattended: true,
        origin: String::new(),
        bundle: Digest::of(b""),
        files: Arc::new(OneFile(Bytes::copy_from_slice(file))),
        checksums: Arc::default(),
        properties: Properties::new(),
        timeout: Duration::from_secs(600),
    };
    let session = Session::new(OtaTest { protocol, offers: vec![offer], steps, step_files, reboot_timeout }, setting);
    run(async { tokio::task::unconstrained(session.run(&Unattended)).now_or_never() }).is_none().then_some(session)
}

/// `text` is `METHOD|ADDRESS|RANGE|BODY`, with `ID` and `TOKEN` for the offer's. `None` if no route takes it.
fn call(session: &Session, text: &str) -> Option<(u16, String)> {
    let offer = session.current_offer()?;
    let id = if offer.protocol == Hawkbit { hawkbit::action_id(&offer) } else { offer.id.to_string() };
    let text = text.replace("ID", &id).replace("TOKEN", &offer.token);
    let [method, address, range, body] = text.splitn(4, '|').collect::<Vec<_>>().try_into().ok()?;
    let request =
        hyper::Request::builder().method(method).uri(address).header("range", range).body(body.into()).ok()?;
    run(async {
        let response = Route::of(request.uri().path())?.answer("", Some(session), &request).await.unwrap();
        let status = response.status().as_u16();
        let body = response.into_body().try_collect::<Vec<_>>().await.unwrap().concat();
        Some((status, String::from_utf8_lossy(&body).into()))
    })
}

fn jar(manifest: &[u8]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(io::Cursor::new(Vec::new()));
    let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    archive.start_file("META-INF/MANIFEST.MF", stored).unwrap();
    archive.write_all(manifest).unwrap();
    archive.finish().unwrap().into_inner()
}

fn tar(name: &str, content: &[u8]) -> Vec<u8> {
    let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.set_size(content.len() as u64);
    archive.append_data(&mut header, name, content).unwrap();
    archive.into_inner().unwrap()
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

fn artifact() -> Vec<u8> {
    tar("header.tar", &tar("header-info", HEADER_INFO.as_bytes()))
}

fn jad(jar: &[u8]) -> Option<String> {
    Some(call(&offering(Midp, jar, OtaFaults::default())?, "GET|/ota/board/TOKEN/app.jad||")?.1)
}

#[test]
fn damaged_jars_give_one_line_for_each_attribute() {
    let is_whole = |jad: String| {
        assert!(
            jad.split_terminator("\r\n").all(|line| line.contains(": ") && !line.contains(['\r', '\n'])),
            "{jad:?}"
        );
        jad.contains("MIDlet-Name: Café\r\n")
    };
    fuzz("a JAR's manifest", MANIFEST, |manifest| jad(&jar(manifest)).is_some_and(is_whole));
    fuzz("a JAR", jar(MANIFEST.as_bytes()), |jar| jad(jar).is_some_and(is_whole));
    for end in ["\n", "\r"] {
        assert!(jad(&jar(MANIFEST.replace("\r\n", end).as_bytes())).is_some_and(is_whole), "{end:?}");
    }
}

#[test]
fn damaged_mender_artifacts() {
    let is_offered = |file: &[u8]| offering(Mender, file, OtaFaults::default()).is_some();
    let packed = |header: &[u8]| tar("header.tar.gz", &gzip(header));
    let header = tar("header-info", HEADER_INFO.as_bytes());
    fuzz("a Mender artifact", artifact(), is_offered);
    fuzz("a Mender artifact with a gzip header", packed(&header), is_offered);

    // A name is read into memory whole, and one of gigabytes packs into a few megabytes.
    let mut long_named = tar(&"a".repeat(5 << 20), b"");
    long_named.truncate(long_named.len() - 1024);
    assert!(!is_offered(&packed(&[long_named, header].concat())));
}

#[test]
fn damaged_requests() {
    let (controller, jar) = ("/DEFAULT/controller/v1/board", jar(MANIFEST.as_bytes()));
    let feedback = r#"{"status":{"execution":"closed","result":{"finished":"success"},"details":["a"]}}"#;
    for (protocol, request) in [
        (Midp, "POST|/ota/board/TOKEN/installed||900 Success".into()),
        (Midp, "GET|/ota/board/TOKEN/upd%61te|bytes=10-19|".into()),
        (Hawkbit, format!("GET|{controller}/deploymentBase/ID?c=1||")),
        (Hawkbit, format!("GET|{controller}/softwaremodules/TOKEN/artifacts/update|bytes=-5|")),
        (Hawkbit, format!("POST|{controller}/deploymentBase/ID/feedback||{feedback}")),
        (Mender, r#"POST|/api/devices/v1/authentication/auth_requests||{"tenant_token":"rl_1"}"#.into()),
        (Mender, format!("GET|{DEPLOYMENTS}/next?artifact_name=r1&device_type=pi%204||")),
        (Mender, format!(r#"PUT|{DEPLOYMENTS}/ID/status||{{"status":"failure","substate":"a"}}"#)),
        (Mender, format!(r#"PUT|{DEPLOYMENTS}/ID/log||{{"messages":[{{"level":"error","message":"a"}}]}}"#)),
    ] {
        let file = if protocol == Mender { artifact() } else { jar.clone() };
        fuzz_text(&request, &request, |text| {
            call(&offering(protocol, &file, OtaFaults::default()).unwrap(), text)
                .is_some_and(|(status, _)| status < 300)
        });
    }
}

#[test]
fn a_hawkbit_tenant_may_be_named_ota() {
    let session = offering(Hawkbit, b"new", OtaFaults::default()).unwrap();
    let (status, body) = call(&session, "GET|/ota/controller/v1/board||").unwrap();
    assert!(status == 200 && body.contains("/OTA/controller/v1/board/deploymentBase/"), "{status} {body}");
    assert_eq!(Route::of("/ota/controller/v1/board").unwrap().device(), Some("board"));
}

#[test]
fn mender_is_given_its_own_device_type() {
    let session = offering(Mender, &artifact(), OtaFaults::default()).unwrap();
    for request in [
        format!("GET|{DEPLOYMENTS}/next?artifact_name=r1&device_type=Pi+4%20B%2B||"),
        format!(r#"POST|{DEPLOYMENTS}/next||{{"device_type": "Pi 4 B+"}}"#),
        format!(
            r#"POST|{}/next||{{"device_provides": {{"device_type": "Pi 4 B+"}}}}"#,
            DEPLOYMENTS.replace("v1", "v2")
        ),
    ] {
        let answer: Value = serde_json::from_str(&call(&session, &request).unwrap().1).unwrap();
        assert_eq!(answer["artifact"]["device_types_compatible"][0], "Pi 4 B+", "{request}");
    }
}

#[test]
fn only_a_409_tells_mender_of_a_cancel() {
    let faults = OtaFaults { cancel: Some(CancelPhase::Offer), ..OtaFaults::default() };
    let session = offering(Mender, &artifact(), faults).unwrap();
    for (word, status, was_told) in [("downlaoding", 400, false), ("downloading", 409, true)] {
        let answer = call(&session, &format!(r#"PUT|{DEPLOYMENTS}/ID/status||{{"status": "{word}"}}"#)).unwrap();
        assert_eq!(
            (answer.0, session.current_offer().unwrap().progress.borrow().was_told_of_cancel),
            (status, was_told)
        );
    }
}

#[test]
fn menders_log_is_kept_without_its_chatter() {
    let session = offering(Mender, &artifact(), OtaFaults::default()).unwrap();
    let entries = ["trace", "debug", "error"].map(|level| format!(r#"{{"level": "{level}", "message": "m"}}"#));
    call(&session, &format!(r#"PUT|{DEPLOYMENTS}/ID/log||{{"messages": [{}]}}"#, entries.join(","))).unwrap();
    let timeline = session.timeline.take();
    assert!(timeline.text().contains("log, error: m") && timeline.text().matches("log, ").count() == 1);
}

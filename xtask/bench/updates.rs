//! A large update to a fleet at once, beside nginx serving the same file to the same clients.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::Barrier;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use relaylab_e2e::{Lab, Process, until};
use serde_json::Value;

use super::{Row, Settings};

const DEVICES: usize = 20;
const MIB: u64 = 1 << 20;

/// One round, as it moves 80 GiB.
pub fn measure(settings: &Settings) -> Result<Vec<Row>> {
    let (mut lab, size) = (Lab::start(&[], &[]), settings.size(2048) * MIB);
    let mut artifact = std::fs::File::create(lab.path("update.swu"))?;
    let block: Vec<_> = std::iter::repeat_with(|| fastrand::u8(..)).take(MIB as usize).collect();
    (0..size / MIB).try_for_each(|_| artifact.write_all(&block))?;
    let work = format!("{} MiB to {DEVICES} hawkBit devices at once", size / MIB);
    let ours = time_relay(&lab, size)?;
    let memory = Row::memory(&format!("{work}: the relay's peak memory"), lab.relay().peak_kib());
    if Command::new("nginx").arg("-v").output().is_err() {
        return Ok(vec![Row::missing_peer(&work, ours, "nginx", "apt-get install nginx"), memory]);
    }
    Ok(vec![Row::peer(&work, ours, "nginx, `sendfile off`", time_nginx(&lab, size)?), memory])
}

fn time_relay(lab: &Lab, size: u64) -> Result<Duration> {
    // One more, which goes first and alone.
    let add = |number| (number, lab.json(&["devices", "add", &format!("board-{number}"), "--ota", "hawkbit"]));
    let devices: Vec<_> = (0..=DEVICES).map(add).collect();
    let test = "[[test]]\nname = 'u'\nota = 'hawkbit'\nartifact = '$artifact'\nexpect = ['success']";
    let pack = lab.pack("update", &format!("type = 'ota'\n[properties]\nartifact = ''\n{test}"), &[]);
    let run = lab.detach(&[&pack, "--device", "board-*", "--set", "artifact=update.swu"]);
    let update = |(number, about): &(usize, Value), start: &Barrier| {
        let text = |value: &Value| value.as_str().map(String::from).context("an address is missing");
        let (base, token) =
            (format!("{}/DEFAULT/controller/v1/board-{number}", text(&about["url"])?), text(&about["credential"])?);
        let get = |url: &str| anyhow::Ok(serde_json::from_reader::<_, Value>(request("GET", url, &token, "")?)?);
        let action = until("an offer", || text(&get(&base).ok()?["_links"]["deploymentBase"]["href"]).ok());
        let url = text(&get(&action)?["deployment"]["chunks"][0]["artifacts"][0]["_links"]["download-http"]["href"])?;
        let span = download(&url, size, start)?;
        request(
            "POST",
            &format!("{action}/feedback"),
            &token,
            r#"{"status":{"execution":"closed","result":{"finished":"success"}}}"#,
        )?;
        get(&base).map(|_| span)
    };
    update(&devices[0], &Barrier::new(1))?;
    let time = all_at_once(|index, start| update(&devices[index + 1], start))?;
    ensure!(lab.report(&["watch", &run]).exits(0).count("passed") == devices.len() as u64, "not every device passed");
    Ok(time)
}

fn time_nginx(lab: &Lab, size: u64) -> Result<Duration> {
    let (address, root) = (TcpListener::bind("127.0.0.1:0")?.local_addr()?, lab.path("").display().to_string());
    let temporary =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {root};")).concat();
    let user = String::from_utf8(Command::new("id").arg("-un").output()?.stdout)?;
    let http = format!("sendfile off; access_log off; {temporary} server {{ listen {address}; root {root}; }}");
    let configuration = lab.write(
        "nginx.conf",
        format!("daemon off; user {user}; worker_processes auto; pid nginx.pid; events {{}} http {{ {http} }}"),
    );
    let mut nginx = Process::spawn(
        lab.command("nginx").args(["-p", &root, "-e", "stderr", "-c", &configuration]),
        &lab.path("nginx.log"),
    );
    until("nginx", || TcpStream::connect(address).ok());
    let time = all_at_once(|_, start| download(&format!("http://{address}/update.swu"), size, start));
    nginx.signal(relaylab_e2e::Signal::TERM);
    nginx.exit_code();
    time
}

type Span = (Instant, Instant);

/// From the first download's start to the last one's end.
fn all_at_once(device: impl Fn(usize, &Barrier) -> Result<Span> + Sync) -> Result<Duration> {
    let (start, device) = (&Barrier::new(DEVICES), &device);
    let spans: Vec<Span> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..DEVICES).map(|index| scope.spawn(move || device(index, start))).collect();
        threads.into_iter().map(|thread| thread.join().expect("a device does not panic")).collect::<Result<_>>()
    })?;
    let (first, last) = (spans.iter().map(|span| span.0).min(), spans.iter().map(|span| span.1).max());
    Ok(last.context("no devices")? - first.context("no devices")?)
}

fn download(url: &str, size: u64, start: &Barrier) -> Result<Span> {
    start.wait();
    let began = Instant::now();
    let received = std::io::copy(&mut request("GET", url, "", "")?, &mut std::io::sink())?;
    ensure!(received == size, "{received} of {size} bytes came");
    Ok((began, Instant::now()))
}

/// A client that costs next to nothing, so that the servers are what is measured.
fn request(method: &str, url: &str, token: &str, body: &str) -> Result<impl Read + use<>> {
    let (host, path) = url.trim_start_matches("http://").split_once('/').context("a URL has no path")?;
    let mut stream = TcpStream::connect(host)?;
    let headers = format!(
        "Host: {host}\r\nConnection: close\r\nAuthorization: TargetToken {token}\r\nContent-Length: {}",
        body.len()
    );
    stream.write_all(format!("{method} /{path} HTTP/1.1\r\n{headers}\r\n\r\n{body}").as_bytes())?;
    let mut reader = BufReader::with_capacity(256 << 10, stream);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    ensure!(head.first().is_some_and(|status| status.contains(" 200")), "{method} {path} was answered {head:?}");
    Ok(reader)
}

//! What test servers and partners cost, and what their jobs leave behind in the relay.

use std::io;
use std::net::Ipv4Addr;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::BoxFuture;
use relaylab_e2e::Lab;
use relaylab_servers::{ByteStream, Files, ServerSet, Site};

use super::timing::{measured, medians, time_run};
use super::{Row, Settings};

pub fn measure(settings: &Settings) -> Result<Vec<Row>> {
    let mut lab = Lab::start(&[], &["bench"]);
    lab.start_partner("peer", &[]);
    let mut rows = vec![
        Row::time("A partner call's round trip", round_trip(&lab, settings)?),
        Row::time("Starting an HTTP server", server_start(settings, "http")?),
        Row::time("Starting an HTTPS server, with its authority", server_start(settings, "https")?),
    ];
    rows.extend(leftovers(&mut lab, settings)?);
    Ok(rows)
}

fn round_trip(lab: &Lab, settings: &Settings) -> Result<Duration> {
    let manifest = "type = 'benchmark'\n[partner]\nscripts = ['ops.js']\n\
                    [[test]]\nname = 'u'\nscript = 'u.js'\nroles = { peer = 'partner' }";
    let script = format!(
        "test('call', async (t) => {{ for (let n = 0; n < {}; n++) {{
            const began = performance.now();
            assert.strictEqual(await t.partner('peer').call('same', {{ n }}), n);
            t.measure('time', performance.now() - began, 'ms');
        }} }});",
        settings.size(500)
    );
    let pack = lab.pack("calls", manifest, &[("u.js", &script), ("ops.js", "operation('same', (t, { n }) => n);")]);
    let [time] = medians(settings, [&|| measured(lab, &["run", &pack])])?;
    Ok(time)
}

struct NoFiles;

impl Files for NoFiles {
    fn size<'a>(&'a self, _: &'a str) -> BoxFuture<'a, io::Result<Option<u64>>> {
        Box::pin(async { Ok(None) })
    }

    fn read<'a>(&'a self, _: &'a str, _: Range<u64>) -> BoxFuture<'a, io::Result<ByteStream>> {
        Box::pin(async { Err(io::ErrorKind::NotFound.into()) })
    }
}

/// Until the server has accepted a connection.
fn server_start(settings: &Settings, kind: &str) -> Result<Duration> {
    let specs = [serde_json::from_value(
        serde_json::json!({ "name": "web", "kind": kind, "certificate": "good", "faults": {} }),
    )?];
    let site = Site { bind: Ipv4Addr::LOCALHOST.into(), advertised_host: "127.0.0.1".into(), ports: None };
    let runtime = tokio::runtime::Runtime::new()?;
    let start = || {
        let began = Instant::now();
        let set = runtime.block_on(ServerSet::start(&specs, &site, Arc::new(NoFiles)))?;
        std::net::TcpStream::connect((site.bind, set.about.servers["web"].port))?;
        Ok(began.elapsed())
    };
    let [time] = medians(settings, [&start])?;
    Ok(time)
}

fn leftovers(lab: &mut Lab, settings: &Settings) -> Result<Vec<Row>> {
    let servers = ["http", "tls", "udp"].map(|kind| format!("[[server]]\nname = '{kind}'\ntype = '{kind}'\n")).concat();
    let manifest = format!("{servers}[[test]]\nname = 'u'\nscript = 'u.js'\nroles = {{ peer = 'partner' }}");
    let script = "test('leaves a socket open', async (t) => {
        await t.connect(t.server('tls'));
        assert.strictEqual((await t.partner('peer').call('fetch', { url: t.server('http').url + '/status/204' })).status, 204);
    });";
    let (pack, jobs) = (lab.pack("servers", &manifest, &[("u.js", script)]), settings.size(1000));
    let mut after_jobs = || {
        (0..jobs).try_for_each(|_| time_run(lab, &pack, &[], 1).map(drop))?;
        let open = std::fs::read_dir(format!("/proc/{}/fd", lab.relay_id())).context("the relay is gone")?;
        let targets = open.filter_map(|entry| entry.ok()?.path().read_link().ok());
        let sockets = targets.filter(|target| target.to_string_lossy().starts_with("socket:")).count();
        anyhow::Ok((sockets, lab.relay().resident_kib()))
    };
    let mut rows = Vec::new();
    for round in 1..=3 {
        let (sockets, kib) = after_jobs()?;
        ensure!(sockets < 30, "the relay holds {sockets} sockets, so jobs leave some behind");
        let work =
            format!("The relay after {} jobs with three servers and a partner ({sockets} sockets)", round * jobs);
        rows.push(Row::memory(&work, kib));
    }
    Ok(rows)
}

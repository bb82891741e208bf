//! Loads a relay through the real protocol, then a bare server in the same way, and prints both figures.
//! It starts both itself, on loopback.

mod bare;
mod fleet;
mod polling;
mod server;
mod throughput;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Parser};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use server::Server;

#[derive(Parser)]
#[command(name = "load")]
enum Task {
    /// Memory with many polling devices, and the time to dispatch a run meanwhile
    Polling {
        #[arg(long, default_value_t = 10_000)]
        devices: usize,
        #[arg(long, default_value_t = 30)]
        seconds: u64,
        /// Reach the relay over TLS; the bare server has none
        #[arg(long)]
        tls: bool,
        #[command(flatten)]
        servers: Servers,
    },
    /// Whole one-test runs a second
    Runs {
        #[arg(long, default_value_t = 256)]
        devices: usize,
        #[arg(long, default_value_t = 15)]
        seconds: u64,
        #[command(flatten)]
        servers: Servers,
    },
    /// Durable results a second, in runs of 10,000 tests
    Results {
        #[arg(long, default_value_t = 16)]
        devices: usize,
        #[arg(long, default_value_t = 60)]
        seconds: u64,
        /// How many results are stored before the clock starts
        #[arg(long, default_value_t = 1_000_000)]
        stored: u64,
        #[command(flatten)]
        servers: Servers,
    },
    #[command(hide = true)]
    Bare { folder: PathBuf },
}

#[derive(Args)]
struct Servers {
    /// Leave the bare server out
    #[arg(long)]
    alone: bool,
    /// More options for the relay, such as --database-url with an empty database
    #[arg(last = true)]
    relay_options: Vec<String>,
}

impl Servers {
    async fn each(&self, tls: bool, measure: impl AsyncFn(&mut Server) -> Result<String>) -> Result<()> {
        println!("Relay: {}", measure(&mut Server::relay(tls, &self.relay_options)?).await?);
        if !self.alone {
            println!("Bare:  {}", measure(&mut Server::bare()?).await?);
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?;
    let task = Task::parse();
    // The generator keeps to one thread, which leaves the server the most.
    let mut runtime = match task {
        Task::Bare { .. } => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    runtime.enable_all().build()?.block_on(async {
        match task {
            Task::Polling { devices, seconds, tls, servers } => {
                servers.each(tls, async |server| polling::measure(server, devices, seconds).await).await
            }
            Task::Runs { devices, seconds, servers } => {
                servers.each(false, async |server| throughput::runs(server, devices, seconds).await).await
            }
            Task::Results { devices, seconds, stored, servers } => {
                servers.each(false, async |server| throughput::results(server, devices, seconds, stored).await).await
            }
            Task::Bare { folder } => bare::serve(&folder).await,
        }
    })
}

//! Two relays behind a load balancer.

use relaylab_e2e::{Lab, Process, own_address, postgres};

use crate::balancer;
use crate::services::Postgres;

pub struct Cluster {
    pub lab: Lab,
    pub relays: Vec<Process>,
    pub database: Postgres,
    hosts: [String; 2],
}

impl Cluster {
    /// The lab's environment names the blob storage.
    pub fn start(mut lab: Lab, agents: &[&str]) -> Self {
        let (database, hosts) = (Postgres::start(), [own_address(), own_address()]);
        [lab.url, lab.web_url] =
            [7070, 7080].map(|port| balancer::start(hosts.iter().map(|host| format!("{host}:{port}")).collect()));
        let settings = [
            ("DATABASE_URL", postgres::new_database(&database.url)),
            ("URL", lab.url.clone()),
            ("PUBLIC_WEB_URL", lab.web_url.clone()),
        ];
        lab.env.extend(settings.map(|(name, value)| (format!("RELAYLAB_{name}"), value)));
        lab.write("relay-0/secrets.key", [7; 32]);
        lab.write("relay-1/secrets.key", [7; 32]);
        let mut cluster = Self { lab, relays: Vec::new(), database, hosts };
        // Both at once, as on a new installation.
        cluster.relays = vec![cluster.spawn(0), cluster.spawn(1)];
        cluster.relays.iter_mut().for_each(|relay| _ = relay.await_output("Join a device"));
        agents.iter().for_each(|name| cluster.lab.start_agent(name, &[]));
        agents.iter().for_each(|name| cluster.lab.await_state(name, "idle"));
        cluster
    }

    fn spawn(&self, index: usize) -> Process {
        let ([main, web, peer], name) =
            ([7070, 7080, 7090].map(|port| format!("{}:{port}", self.hosts[index])), format!("relay-{index}"));
        self.lab.spawn(
            "relay",
            &["--listen", &main, "--web-listen", &web, "--peer-listen", &peer, "--data-dir", &name],
            &format!("{name}.log"),
        )
    }

    pub fn restart(&mut self, index: usize) {
        self.relays[index] = self.spawn(index);
        self.relays[index].await_output("Join a device");
    }

    /// One relay, past the load balancer.
    pub fn url(&self, index: usize) -> String {
        format!("http://{}:7070", self.hosts[index])
    }

    /// The relay that has this host in it.
    pub fn relay_in(&self, text: &str) -> usize {
        self.hosts
            .iter()
            .position(|host| text.contains(&format!("{host}:")))
            .unwrap_or_else(|| panic!("no relay in {text}"))
    }

    pub fn restart_database(&mut self) {
        self.database.crash();
        for relay in [0, 1] {
            assert_eq!(relaylab_e2e::call(&format!("{}/healthz", self.url(relay)), "", None).0, 200);
        }
        std::thread::sleep(std::time::Duration::from_secs(2));
        self.database.resume();
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.relays.iter().filter(|_| std::thread::panicking()).for_each(|relay| eprintln!("{relay}"));
        self.relays.iter_mut().for_each(Process::kill);
    }
}

//! The Dockerfile and the Compose file, on a real engine and stand-in base images.
//!
//! `RELAYLAB_TEST_DOCKER_COMPILE=1` compiles the workspace inside the image, as users do, which takes minutes.
//! `RELAYLAB_TEST_COMPOSE` names a Compose program other than `docker-compose`.

use std::net::TcpListener;
use std::process::Command;

use relaylab_client::Client;
use relaylab_e2e::manual::example;
use relaylab_e2e::{Lab, Output, binary, repository, until};
use relaylab_protocol::Token;
use serde_json::{Value, json};

const AGENTS: [&str; 2] = ["agent-1", "agent-2"];
const SERVICES: [&str; 4] = ["relay", "agent-1", "agent-2", "partner"];

/// A Compose project that is removed, with its images and volumes, when it is dropped.
struct Stack {
    /// The machine that runs the containers.
    host: Lab,
    name: String,
    tls_port: u16,
    web_port: u16,
    local_port: u16,
}

impl Stack {
    fn build() -> Self {
        // Below the ports that the kernel hands out, so that they are still free once the images are built.
        let mut free =
            (fastrand::u16(20_000..30_000)..32_000).filter(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok());
        let [tls_port, web_port, local_port] = [(); 3].map(|()| free.next().unwrap());
        let name = format!("relaylab-test-{:08x}", fastrand::u32(..));
        let mut stack = Self { host: Lab::default(), name, tls_port, web_port, local_port };
        stack.set("RELAYLAB_BUILD_IMAGE", format!("{}-build", stack.name));
        stack.set("RELAYLAB_RUNTIME_IMAGE", format!("{}-runtime", stack.name));
        stack.set("RELAYLAB_LAN_ADDRESS", "127.0.0.1");
        stack.set("RELAYLAB_PORT", tls_port);
        stack.set("RELAYLAB_WEB_PORT", web_port);
        stack.set("RELAYLAB_LOCAL_PORT", local_port);
        let first_server_port = free.next().unwrap();
        stack.set("RELAYLAB_SERVER_PORTS", format!("{first_server_port}-{}", first_server_port + 19));
        stack.set("COMPOSE_PROJECT_NAME", stack.name.clone());
        stack.set("COMPOSE_FILE", repository().join("docker-compose.yml").display());
        stack.set("COMPOSE_HTTP_TIMEOUT", 600);

        let mut stand_ins = Command::new(repository().join(".ci/stand-in-images"));
        stand_ins.arg(&stack.name);
        if std::env::var_os("RELAYLAB_TEST_DOCKER_COMPILE").is_none() {
            stand_ins.arg(binary("relay").parent().unwrap());
        }
        Output::of(&mut stand_ins).exits(0);
        // One first, so that the others come from the cache even where Compose would build all at once.
        stack.compose(&["build", "relay"]).exits(0);
        stack
    }

    fn set(&mut self, variable: &str, value: impl ToString) {
        self.host.env.insert(variable.into(), value.to_string());
    }

    fn compose(&self, arguments: &[&str]) -> Output {
        Output::of(self.host.command(compose_program()).args(arguments))
    }

    fn exec(&self, service: &str, command: &[&str]) -> Output {
        self.compose(&[&["exec", "-T", service], command].concat())
    }

    fn inspect(&self, service: &str) -> Value {
        let id = self.compose(&["ps", "-q", service]).exits(0).stdout;
        let described = Output::of(Command::new("docker").args(["inspect", id.trim()])).exits(0);
        serde_json::from_str::<Value>(&described.stdout).unwrap()[0].take()
    }

    fn up(&self) {
        self.compose(&["up", "--detach"]).exits(0);
        for service in SERVICES {
            until(service, || (self.inspect(service)["State"]["Health"]["Status"] == "healthy").then_some(()));
        }
    }

    /// The command that the relay's log gives after `label`, ready to be run on the host.
    fn advice(&self, label: &str) -> Command {
        let log = self.compose(&["logs", "--no-color", "relay"]).exits(0).says(label);
        let line = log.stdout.split(label).nth(1).unwrap().lines().next().unwrap().trim();
        self.shell(&line.replace(" microagent ", " exec microagent ").replace("THIS-HOST", "127.0.0.1"))
    }

    #[track_caller]
    fn follow(&self, commands: &str) -> Output {
        Output::of(&mut self.shell(commands)).exits(0)
    }

    fn shell(&self, commands: &str) -> Command {
        self.host.shell_command(
            &commands.replace("docker compose", &compose_program()).replace("exec relay", "exec -T relay"),
        )
    }

    /// The main and the device-web listener, as the relay tells devices to reach them.
    fn device_urls(&self, token: &str) -> (String, String) {
        let client = Client::new(&format!("http://localhost:{}", self.local_port), Token::from(token)).unwrap();
        let identity = tokio::runtime::Runtime::new().unwrap().block_on(client.identity()).unwrap();
        (identity.public_url, identity.web_url.unwrap())
    }
}

fn compose_program() -> String {
    std::env::var("RELAYLAB_TEST_COMPOSE").unwrap_or_else(|_| "docker-compose".into())
}

impl Drop for Stack {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.compose(&["logs", "--no-color"]));
        }
        self.compose(&["down", "--volumes"]);
        let ours = format!("label={}", self.name);
        Output::of(Command::new("docker").args(["container", "prune", "--force", "--filter", &ours]));
        Output::of(Command::new("docker").args(["image", "prune", "--all", "--force", "--filter", &ours]));
    }
}

#[test]
#[ignore = "needs Docker and docker-compose, on Debian"]
fn compose_gives_a_working_lab_that_outlives_its_containers() {
    let mut stack = Stack::build();
    stack.up();
    let admin_token = stack.exec("relay", &["cat", "/data/admin-token"]).exits(0).stdout;
    nothing_is_privileged_or_leaked(&stack, &admin_token);

    Output::of(&mut stack.advice("Run a pack:")).exits(0);
    Output::of(&mut stack.advice("Sign in:")).exits(0).says(&format!("http://127.0.0.1:{} as admin", stack.local_port));
    let smoke_run = smoke_results(&stack);
    the_manuals_commands_work(&stack);
    agents_get_secrets_which_only_tls_may_carry(&stack);
    the_packs_that_need_servers_and_partners_pass(&stack);
    the_lan_port_is_tls_and_takes_new_devices(&stack, &admin_token);
    let urls_on =
        |host: &str| (format!("https://{host}:{}", stack.tls_port), format!("http://{host}:{}", stack.web_port));
    let (by_request, by_operator) = (urls_on("localhost"), urls_on("lab.example"));
    assert_eq!(stack.device_urls(&admin_token), by_request);

    // With the enrolment token gone, only the identities on their volumes can bring the agents back.
    stack.host.harness(&["token", "revoke", "enroll"]).exits(0);
    stack.compose(&["stop", "relay"]).exits(0);
    stack.compose(&["logs", "relay"]).says("stopping");
    until("the agent's health check to fail", || {
        (stack.exec("agent-1", &["check-agent"]).code != Some(0)).then_some(())
    });
    stack.compose(&["down"]).exits(0);
    stack.set("RELAYLAB_PUBLIC_URL", &by_operator.0);
    stack.up();
    assert_eq!(smoke_results(&stack), smoke_run);
    assert_eq!(stack.device_urls(&admin_token), by_operator);
    AGENTS.iter().for_each(|agent| stack.host.await_state(agent, "idle"));
    stack.exec("relay", &["harness", "run", "test-packs/smoke", "--device", "docker"]).exits(0).says("40 passed");
}

fn the_manuals_commands_work(stack: &Stack) {
    stack.follow(&example("README", "sh", "docker compose up")).says("40 passed");
    stack.follow(&example("deployment", "sh", "docker compose up")).says("40 passed");
    stack
        .follow(&example("deployment", "sh", "/data/admin-token").replace("7071", &stack.local_port.to_string()))
        .says("as admin");
}

/// The results of the lab's first run.
fn smoke_results(stack: &Stack) -> Vec<Value> {
    let results = stack.host.report(&["show", "1"]).results().to_vec();
    for agent in AGENTS {
        let passed = results.iter().filter(|result| result["device"] == agent && result["status"] == "passed");
        assert_eq!(passed.count(), 20, "{results:?}");
    }
    results
}

fn nothing_is_privileged_or_leaked(stack: &Stack, admin_token: &str) {
    for service in SERVICES {
        assert_eq!(stack.exec(service, &["id", "-u"]).exits(0).stdout, "10001\n");
    }
    assert_eq!(stack.exec("agent-1", &["ls", "-A", "/join"]).exits(0).stdout, "enroll-token\nrelay.pem\n");
    let secret = Token::from(admin_token).secret;
    stack.exec("agent-1", &["grep", "-r", &secret, "/data", "/join", "/state", "/home"]).exits(1);
    assert!(!stack.compose(&["logs"]).exits(0).stdout.contains(&secret));

    // Asked for the LAN, the plain ports of both shapes stay on loopback. This only prints the configuration.
    let mut config = stack.host.command(compose_program());
    let config =
        Output::of(config.env_remove("RELAYLAB_LAN_ADDRESS").args(["--profile=fleet", "config"])).exits(0).stdout;
    let on_loopback = |line: &&str| line.contains("host_ip: 127.0.0.1") || line.contains("- 127.0.0.1:");
    assert_eq!(config.lines().filter(on_loopback).count(), 2, "{config}");
    let published = &stack.inspect("relay")["HostConfig"]["PortBindings"][format!("{}/tcp", stack.local_port)];
    assert_eq!(published, &json!([{"HostIp": "127.0.0.1", "HostPort": stack.local_port.to_string()}]));
}

fn agents_get_secrets_which_only_tls_may_carry(stack: &Stack) {
    let manifest = "secrets = ['key']\n[[test]]\nname = 'has it'\ncommand = ['sh', '-c', 'test ${#key} = 6']";
    let pack = stack.host.pack("secret", manifest, &[]);
    AGENTS.iter().for_each(|agent| _ = stack.host.harness(&["devices", "trust", agent]).exits(0));
    stack.host.report(&["run", &pack, "--secret", "key=sesame"]).exits(0).has(&["passed has it"; 2]);
}

fn the_packs_that_need_servers_and_partners_pass(stack: &Stack) {
    for (pack, passes) in [("network", "40 passed"), ("push", "6 passed"), ("distributed", "14 passed")] {
        stack.exec("relay", &["harness", "run", &format!("test-packs/{pack}")]).exits(0).says(passes);
    }
    let address = |service: &str| {
        let networks = stack.inspect(service)["NetworkSettings"]["Networks"].take();
        networks.as_object().unwrap().values().next().unwrap()["IPAddress"].as_str().unwrap().to_owned()
    };
    let directly = format!("the partner at {} heard from {}", address("partner"), address("agent-1"));
    stack.host.harness(&["show", "--device", "agent-1"]).says(&directly);
}

fn the_lan_port_is_tls_and_takes_new_devices(stack: &Stack, admin_token: &str) {
    let login = |token: &str| {
        let mut harness = Lab::default();
        harness.env.insert("RELAYLAB_TOKEN".into(), token.into());
        harness.harness(&["login", &format!("https://127.0.0.1:{}", stack.tls_port)])
    };
    login(admin_token).exits(0).says("as admin");
    login(&Token::from(admin_token).secret).exits(3).says("cannot verify");

    let agent = relaylab_e2e::Process::spawn(&mut stack.advice("Join a device:"), &stack.host.path("agent.log"));
    stack.host.await_state("NAME", "idle");
    drop(agent);
}

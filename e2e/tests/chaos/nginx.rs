//! nginx in front of the relay, as docs/deployment.md sets it up: it ends TLS, and strips the prefix `/lab/`.

use std::net::TcpStream;
use std::process::Command;

use relaylab_e2e::{Lab, Output, Process, own_address, repository, until};

const PORT: u16 = 8443;

pub struct Nginx {
    address: String,
    pub process: Process,
}

impl Nginx {
    /// Its certificate is the lab's file `nginx.pem`.
    pub fn before(lab: &Lab, upstream: &str) -> Self {
        let certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=lab \
                       -keyout nginx.key -out nginx.pem";
        Output::of(lab.command("openssl").args(certify.split(' '))).exits(0);
        let manual = std::fs::read_to_string(repository().join("docs/deployment.md")).unwrap();
        let location = manual.split("```nginx").nth(1).unwrap().split("```").next().unwrap();
        let location = location.replace("http://127.0.0.1:7070", upstream);
        let address = format!("{}:{PORT}", own_address());
        let folders =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|use_| format!("{use_}_temp_path nginx;"));
        let folders = folders.concat();
        let settings = format!(
            "daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {folders}
             server {{ listen {address} ssl; ssl_certificate nginx.pem; ssl_certificate_key nginx.key; {location} }} }}"
        );
        lab.write("nginx.conf", settings);
        Self { process: spawn(lab, &address), address }
    }

    pub fn url(&self) -> String {
        format!("https://{}/lab", self.address)
    }

    pub fn start_again(&mut self, lab: &Lab) {
        self.process = spawn(lab, &self.address);
    }
}

fn spawn(lab: &Lab, address: &str) -> Process {
    let mut command = Command::new("nginx");
    command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(lab.path(""));
    let process = Process::spawn(&mut command, &lab.path("nginx.log"));
    until("nginx", || TcpStream::connect(address).ok());
    process
}

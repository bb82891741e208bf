//! Relays, agents and backups.

use relaylab_e2e::Output;

use super::*;

/// Runs a script in namespaces with only loopback and an empty /var/lib, and then ends all that it has started.
/// `retry` repeats a command until it succeeds.
#[track_caller]
fn on_own_machine(lab: &Lab, script: &str) -> Output {
    lab.write("hosts", "127.0.0.1 localhost lab.example example.org\n");
    let preamble = r#"busybox ip link set lo up; mount -t tmpfs none /var/lib; mount --bind hosts /etc/hosts
        retry() { for _ in $(seq 1000); do if eval "$1" > /dev/null 2>&1; then return; fi; sleep 0.1; done; eval "$1"; }"#;
    lab.write("script", format!("{preamble}\n{script}"));
    lab.shell("unshare --net --mount --pid --fork --kill-child --mount-proc sh -ex script")
}

#[test]
#[ignore = "needs root, for namespaces, and BusyBox"]
fn a_relay_its_tokens_and_its_agents() {
    let lab = Lab::default();
    let with_token = |line: String| line.trim().replace("=TOKEN", "=$(cat /var/lib/relaylab/enroll-token)");
    lab.write("rack.toml", "[[device]]\nname = 'pi-3'\nadb.serial = 'none'");
    let script = [
        &format!("{} > relay.log 2>&1 &", example("deployment", "sh", "--web-listen").trim()),
        "retry 'grep Join relay.log'; cp /var/lib/relaylab/admin-token .",
        &example("deployment", "sh", "token create"),
        &format!("{} &", with_token(example("deployment", "sh", "--tag tv"))),
        &format!("{} &", with_token(example("stand-ins", "sh", "--stand-ins"))),
        "retry 'harness devices | grep tv-1.*idle'; retry 'harness devices | grep pi-3'",
        "harness exec --device tv -- echo on the TV",
    ];
    on_own_machine(&lab, &script.join("\n")).says("on the TV");
}

#[test]
#[ignore = "needs root, for namespaces, and BusyBox, nginx and OpenSSL"]
fn a_relay_behind_nginx() {
    let mut lab = Lab::with_tokens();
    lab.env.insert("RELAYLAB_CA_FILE".into(), lab.path("site.pem").display().to_string());
    lab.shell(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=example.org -keyout site.key \
         -addext subjectAltName=DNS:example.org -addext basicConstraints=CA:FALSE -out site.pem",
    );
    let server = "listen 443 ssl; ssl_certificate site.pem; ssl_certificate_key site.key; access_log off;";
    let location = example("deployment", "nginx", "location").replace("16g", "1m");
    lab.pack("large", &relaylab_e2e::unit("t", "head -c 2M /dev/zero > big", "artifacts = ['big']"), &[]);
    lab.write(
        "nginx.conf",
        format!("user root; pid nginx.pid; events {{}} http {{ server {{ {server} {location} }} }}"),
    );
    let script = [
        "mkdir /var/lib/nginx; /usr/sbin/nginx -e stderr -p $LAB -c nginx.conf",
        &example("deployment", "sh", "example.org/lab").replace('\n', " &\n"),
        "export RELAYLAB_URL=https://example.org/lab; retry 'harness devices | grep tv-1.*idle'",
        "harness exec -- echo through nginx",
        "harness run $LAB/large || echo exit code $?",
    ];
    let output = on_own_machine(&lab, &script.join("\n")).says("through nginx");
    output.says("cannot send the artifact big: a proxy").says("exit code 3");
}

#[test]
fn backup_and_restore() {
    let mut lab = Lab::start(&[], &["box"]);
    lab.harness(&["exec", "--", "true"]).exits(0);
    let copies =
        example("operations", "sh", "relay backup").replace("/backups/", "").replace("/var/lib/relaylab", "relay");
    let (backup, restore) = copies.split_once('\n').unwrap();
    lab.shell(backup);
    lab.relay().kill();
    lab.shell(&format!("rm -r relay\n{restore}"));
    lab.start_relay();
    lab.harness(&["show", "1"]).exits(0).says("1 passed");
}

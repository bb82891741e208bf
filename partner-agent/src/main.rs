//! The `partner-agent` command: the native agent, for a device that only fills partner roles.

fn main() -> std::process::ExitCode {
    relaylab_microagent::main(relaylab_protocol::DeviceKind::Partner)
}

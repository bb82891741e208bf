//! The `microagent` command.

fn main() -> std::process::ExitCode {
    relaylab_microagent::main(relaylab_protocol::DeviceKind::Agent)
}

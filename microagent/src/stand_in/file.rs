//! The file that lists the devices which a host stands in for.

use std::collections::{BTreeMap, HashSet};
use std::num::{NonZeroU16, NonZeroU32};
use std::path::Path;

use relaylab_pack::{Argv, Diagnostic, Source, Timeout};
use relaylab_protocol::{Facts, Millis, check_name};
use serde::Deserialize;
use toml::Spanned;

use super::transport::Transport;
use super::{Reach, Serial, Shell, StandIn, Tool, Tv};

const DEFAULT_TIMEOUT: Millis = Millis::seconds(120);
const DEFAULT_BAUD: u32 = 115_200;
const DEFAULT_SETTLE: Millis = Millis(500);
const KERNEL_BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FileToml {
    #[serde(default)]
    device: Vec<DeviceToml>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DeviceToml {
    name: Spanned<String>,
    #[serde(default)]
    tags: Vec<Spanned<String>>,
    #[serde(default)]
    facts: BTreeMap<String, Spanned<toml::Value>>,
    timeout: Option<Timeout>,
    power_cycle: Option<Spanned<Argv>>,
    serial: Option<SerialToml>,
    ssh: Option<SshToml>,
    adb: Option<AdbToml>,
    tv: Option<TvToml>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SerialToml {
    port: Spanned<String>,
    baud: Option<NonZeroU32>,
    flash: Spanned<Argv>,
    reset: Spanned<Argv>,
    settle: Option<Timeout>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SshToml {
    host: Spanned<String>,
    port: Option<NonZeroU16>,
    key: Option<String>,
    #[serde(default)]
    options: Vec<String>,
    work_dir: Option<Spanned<String>>,
    boot_id_file: Option<Spanned<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AdbToml {
    serial: Spanned<String>,
    work_dir: Option<Spanned<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TvToml {
    wake: Option<Spanned<Argv>>,
    close: Option<Spanned<Argv>>,
    install: Option<Spanned<Argv>>,
    launch: Spanned<Argv>,
}

/// `host` is the agent's own name, if it is a device too.
pub(crate) fn read(path: &Path, host: Option<&str>) -> Result<Vec<StandIn>, Diagnostic> {
    let source = Source::read(path)?;
    let FileToml { device: devices } = source.toml()?;
    if devices.is_empty() {
        return Err(source.at(0..0, "it has no [[device]]"));
    }
    let absolute = std::path::absolute(path).map_err(|error| Diagnostic::about(path, error.to_string()))?;
    let taken = host.map(|name| ("name", name.to_owned())).into_iter().collect();
    let mut checker = Checker { source: &source, folder: absolute.parent().unwrap_or(&absolute), taken };
    devices.into_iter().map(|device| checker.device(device)).collect()
}

struct Checker<'a> {
    source: &'a Source,
    folder: &'a Path,
    /// What no two devices may share.
    taken: HashSet<(&'static str, String)>,
}

impl Checker<'_> {
    fn device(&mut self, device: DeviceToml) -> Result<StandIn, Diagnostic> {
        let name = self.name("device's name", &device.name)?;
        self.claim("name", &device.name)?;
        let reach = match (device.serial, device.ssh, device.adb, device.tv) {
            (Some(serial), None, None, None) => Reach::Serial(self.serial(serial)?),
            (None, Some(ssh), None, None) => {
                let SshToml { host, port, key, options, work_dir, boot_id_file } = ssh;
                let transport = Transport::ssh(self.address(&host)?, port, key, options);
                let work_dir = self.device_path(work_dir, "/tmp")?;
                Reach::Shell(Shell::new(&name, transport, &work_dir, self.device_path(boot_id_file, KERNEL_BOOT_ID)?))
            }
            (None, None, Some(adb), None) => {
                self.claim("serial", &adb.serial)?;
                let transport = Transport::Adb { serial: self.address(&adb.serial)? };
                let work_dir = self.device_path(adb.work_dir, "/data/local/tmp")?;
                Reach::Shell(Shell::new(&name, transport, &work_dir, KERNEL_BOOT_ID.into()))
            }
            (None, None, None, Some(tv)) => Reach::Tv(self.tv(tv)?),
            _ => {
                return Err(self
                    .source
                    .at(device.name.span(), "a device needs exactly one of `serial`, `ssh`, `adb` and `tv`"));
            }
        };
        Ok(StandIn {
            name,
            tags: device.tags.iter().map(|tag| self.name("tag", tag)).collect::<Result<_, _>>()?,
            facts: self.facts(device.facts)?,
            timeout: device.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0),
            power_cycle: device.power_cycle.map(|argv| self.tool("power_cycle", argv, &[])).transpose()?,
            folder: self.folder.into(),
            reach,
        })
    }

    fn serial(&mut self, serial: SerialToml) -> Result<Serial, Diagnostic> {
        self.claim("port", &serial.port)?;
        let port = self.address(&serial.port)?;
        Ok(Serial {
            // Windows names its ports without a path.
            port: if cfg!(unix) { self.folder.join(port) } else { port.into() },
            baud: serial.baud.map_or(DEFAULT_BAUD, NonZeroU32::get),
            flash: self.tool("flash", serial.flash, &["image", "port"])?,
            reset: self.tool("reset", serial.reset, &["port"])?,
            settle: serial.settle.map_or(DEFAULT_SETTLE, |settle| settle.0),
        })
    }

    fn tv(&self, tv: TvToml) -> Result<Tv, Diagnostic> {
        Ok(Tv {
            wake: tv.wake.map(|argv| self.tool("wake", argv, &[])).transpose()?,
            close: tv.close.map(|argv| self.tool("close", argv, &[])).transpose()?,
            install: tv.install.map(|argv| self.tool("install", argv, &["url"])).transpose()?,
            launch: self.tool("launch", tv.launch, &["url"])?,
        })
    }

    fn name(&self, what: &str, name: &Spanned<String>) -> Result<String, Diagnostic> {
        check_name(what, name.get_ref()).map_err(|message| self.source.at(name.span(), message))?;
        Ok(name.get_ref().clone())
    }

    fn claim(&mut self, key: &'static str, value: &Spanned<String>) -> Result<(), Diagnostic> {
        match self.taken.insert((key, value.get_ref().trim().into())) {
            true => Ok(()),
            false => Err(self.source.at(value.span(), format!("another device has the {key} `{}`", value.get_ref()))),
        }
    }

    fn address(&self, written: &Spanned<String>) -> Result<String, Diagnostic> {
        let address = written.get_ref().trim();
        match address.is_empty() || address.starts_with('-') || address.contains(char::is_control) {
            true => Err(self.source.at(written.span(), "this must be one line, and cannot be empty or start with `-`")),
            false => Ok(address.into()),
        }
    }

    fn device_path(&self, written: Option<Spanned<String>>, default: &str) -> Result<String, Diagnostic> {
        match written {
            None => Ok(default.into()),
            Some(path) if path.get_ref().starts_with('/') => self.address(&path),
            Some(path) => Err(self.source.at(path.span(), "write a whole path on the device, starting with `/`")),
        }
    }

    fn facts(&self, written: BTreeMap<String, Spanned<toml::Value>>) -> Result<Facts, Diagnostic> {
        let fact = |(name, value): (String, Spanned<toml::Value>)| match value.get_ref() {
            toml::Value::String(text) => Ok((name, text.as_str().into())),
            toml::Value::Integer(number) => Ok((name, (*number).into())),
            toml::Value::Float(number) if number.is_finite() => Ok((name, (*number).into())),
            toml::Value::Boolean(truth) => Ok((name, (*truth).into())),
            _ => Err(self.source.at(value.span(), format!("the fact `{name}` must be text, a number or a boolean"))),
        };
        written.into_iter().map(fact).collect()
    }

    fn tool(&self, key: &'static str, argv: Spanned<Argv>, given: &[&str]) -> Result<Tool, Diagnostic> {
        let uses = |name: &str| argv.get_ref().0.iter().any(|word| word.contains(&format!("{{{name}}}")));
        match ["image", "port", "url"].into_iter().find(|name| uses(name) && !given.contains(name)) {
            Some(name) => Err(self.source.at(argv.span(), format!("`{key}` is not given {{{name}}}"))),
            // Whatever the board held before would pass in the image's place.
            None if key == "flash" && !uses("image") => {
                Err(self.source.at(argv.span(), "`flash` must have {image} among its arguments"))
            }
            None => Ok(Tool { key, argv: argv.into_inner().0 }),
        }
    }
}

#[test]
fn damaged_files() {
    let valid = r#"
[[device]]
name = "nucleo"
tags = ["rack"]
facts = { board = "f401", ram_gb = 0.5, cpus = 1, fpu = true }
timeout = "2m"
power_cycle = ["cycle", "{name}"]
serial = { port = "ttyACM0", baud = 9600, flash = ["flash", "{image}"], reset = ["reset", "{port}"], settle = "1s" }
[[device]]
name = "gateway"
ssh = { host = "root@gateway", port = 2222, key = "keys/lab", options = ["A=b"], work_dir = "/var/tmp" }
[[device]]
name = "pixel"
adb = { serial = "1A2B" }
[[device]]
name = "tv"
tv = { wake = ["wake"], launch = ["open", "{url}"] }
"#;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, valid).unwrap();
    relaylab_damage::fuzz_file(file.path(), || read(file.path(), Some("host")).map_err(|why| why.to_string()).is_ok());
}

//! `harness exec`: a pack of one command, made on the spot.

use std::path::{Component, Path, PathBuf};

use relaylab_pack::{Pack, PackFile};
use relaylab_protocol::*;

use super::run::Placement;
use super::start::{Starting, exit_code};
use crate::failure::Failure;
use crate::lab::{Lab, Needs};
use crate::progress::Detail;
use crate::terminal;

#[derive(clap::Args)]
pub struct Exec {
    /// How the program reports: exit-code, tap, junit, gtest, libtest, unity, ztest, instrumentation or gbench
    #[arg(long, default_value_t)]
    format: Format,
    /// Read the results from the files that match this, not from standard output
    #[arg(long, value_name = "GLOB", requires = "format")]
    results: Option<String>,
    /// List a gtest or libtest program's cases first, so that a crash does not hide the rest
    #[arg(long, conflicts_with = "results")]
    list: bool,
    /// Time this many runs of the program, as a benchmark
    #[arg(long, value_name = "N", conflicts_with = "format", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    repeats: Option<u32>,
    /// Ship this file or folder too, under the same relative path
    #[arg(long = "file", value_name = "PATH")]
    files: Vec<PathBuf>,
    /// Keep the files that match this as artifacts
    #[arg(long, value_name = "GLOB")]
    keep: Vec<String>,
    /// How long the program may run
    #[arg(long, value_name = "TIME", default_value = "1h")]
    timeout: Millis,
    #[command(flatten)]
    placement: Placement,
    /// Run on every matching device, not on the first that is free
    #[arg(long, conflicts_with = "shard")]
    all: bool,
    /// A local program, or one that the device has, and its arguments. Local files that they name are shipped
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
    #[command(flatten)]
    starting: Starting,
}

impl Exec {
    pub async fn run(self, lab: &mut Lab) -> Result<u8, Failure> {
        let named = self.command.iter().map(Path::new).filter(|path| path.is_file());
        self.starting.prepare_reports(named.chain(self.files.iter().map(PathBuf::as_path)))?;
        let bundle = self.pack()?.bundle().map_err(Failure::usage)?;
        let options = self.placement.options(if self.all { Spread::Every } else { Spread::Any })?;
        let request = self.starting.request(&bundle.manifest, bundle.digest, options)?;
        let client = lab.connect(Needs::Agent).await?;
        self.placement.check(&client).await?;
        let detail = if terminal::leave_stdout_to_others() { Detail::Results } else { Detail::Passthrough };
        let code = exit_code(self.starting.start(lab, &client, request, Some(&bundle), detail).await?);
        // Cargo stops at the first non-zero code, and most crates have a target with no tests.
        let is_cargo_target =
            std::env::var_os("CARGO_MANIFEST_DIR").is_some() && cargo_target(&self.command[0]).is_some();
        Ok(if is_cargo_target && code == Verdict::Empty.exit_code() { 0 } else { code })
    }

    fn pack(&self) -> Result<Pack, Failure> {
        if self.list && !self.format.can_list() {
            return Err(Failure::usage("--list needs --format gtest or libtest"));
        }
        if self.list {
            relaylab_pack::check_listed_command(&self.command).map_err(Failure::Usage)?;
        }
        if self.results.is_some() && self.format == Format::ExitCode {
            return Err(Failure::usage("--results needs the --format of those files"));
        }
        self.keep
            .iter()
            .chain(&self.results)
            .try_for_each(|glob| relaylab_pack::glob(glob).map(drop))
            .map_err(Failure::usage)?;
        let mut argv = self.command.clone();
        let program = PathBuf::from(&argv[0]);
        let mut files = Vec::new();
        if program.is_file() {
            let name = ship(&mut files, &program, true)?;
            argv[0] = format!("./{name}");
        } else if argv[0].contains('/') && program.is_relative() {
            return Err(Failure::Usage(format!("there is no program {} here", argv[0])));
        }
        for argument in argv[1..].iter().map(Path::new).filter(|path| path.is_file() && inner_path(path).is_some()) {
            ship(&mut files, argument, false)?;
        }
        for path in &self.files {
            ship(&mut files, path, false)?;
        }
        files.sort_by(|a, b| a.name.cmp(&b.name));
        files.dedup_by(|later, first| is_same_file(later, first));
        if let Some([clash, _]) = files.windows(2).find(|pair| pair[0].name == pair[1].name) {
            return Err(Failure::Usage(format!("two different files would be shipped as {}", clash.name)));
        }

        let file_name = program.file_name().map_or("command".into(), |name| name.to_string_lossy());
        let (results, artifacts) = (self.results.clone(), self.keep.clone());
        let unit = Unit {
            name: cargo_target(&self.command[0]).unwrap_or(&file_name).into(),
            timeout: self.timeout,
            severity: Unit::DEFAULT_SEVERITY,
            tags: Vec::new(),
            requires: None,
            roles: Default::default(),
            action: Action::Command(Command {
                argv,
                format: self.format,
                results,
                list: self.list,
                repeats: self.repeats,
                artifacts,
                reboot: None,
            }),
        };
        let is_benchmark = self.repeats.is_some() || self.format == Format::Gbench;
        let manifest = Manifest {
            format: Manifest::FORMAT,
            name: "exec".into(),
            version: limits::clip(unit.name.clone(), 100),
            pack_type: if is_benchmark { PackType::Benchmark } else { PackType::Runtime },
            thresholds: Vec::new(),
            properties: Properties::new(),
            secrets: self.starting.secret_names(),
            arch: Default::default(),
            setup: None,
            teardown: None,
            servers: Vec::new(),
            partner: Default::default(),
            units: vec![unit],
        };
        let pack = Pack { manifest, files };
        pack.check_shell_scripts().map_err(Failure::usage)?;
        Ok(pack)
    }
}

fn is_same_file(a: &PackFile, b: &PackFile) -> bool {
    a.name == b.name && a.source.canonicalize().ok() == b.source.canonicalize().ok()
}

/// A path that stays under the current folder, as the bundle spells it.
fn inner_path(path: &Path) -> Option<String> {
    let parts = path.components().filter(|part| *part != Component::CurDir).map(|part| match part {
        Component::Normal(name) => name.to_str(),
        _ => None,
    });
    parts.collect::<Option<Vec<_>>>().map(|parts| parts.join("/"))
}

/// Adds a file or folder, and answers with its name in the bundle. One from elsewhere goes to the bundle's top.
fn ship(files: &mut Vec<PackFile>, path: &Path, is_program: bool) -> Result<String, Failure> {
    let metadata = path.metadata().map_err(Failure::file("ship", path))?;
    let name = inner_path(path).or_else(|| Some(path.file_name()?.to_str()?.into()));
    let name =
        name.ok_or_else(|| Failure::Usage(format!("cannot ship {}; name it by its own name", path.display())))?;
    if metadata.is_dir() {
        let inside = relaylab_pack::files_under(path).map_err(Failure::usage)?;
        let nested =
            |file: PackFile| PackFile { name: format!("{name}/{}", file.name).trim_start_matches('/').into(), ..file };
        files.extend(inside.into_iter().map(nested));
    } else {
        let executable = is_program || relaylab_pack::is_executable(&metadata);
        files.push(PackFile { name: name.clone(), source: path.into(), executable });
    }
    Ok(name)
}

/// The target's name, if this is a test program of Cargo's: `NAME-HASH`.
fn cargo_target(program: &str) -> Option<&str> {
    let (name, hash) = Path::new(program).file_name()?.to_str()?.rsplit_once('-')?;
    (hash.len() == 16 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(name)
}

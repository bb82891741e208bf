//! A scratch package. All share one small target folder, which holds only the weaver and its dependencies.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

pub struct Package {
    pub name: &'static str,
    pub folder: PathBuf,
}

pub struct Finished {
    pub success: bool,
    pub stdout: String,
    pub stderr: String,
}

pub fn weaver() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn target() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("weaving/target")
}

impl Package {
    /// A binary whose program is `src/program.rs`. `runtime` lists the runtime's features.
    pub fn new(name: &'static str, runtime: &[&str]) -> Self {
        let package = Self { name, folder: target().with_file_name(name) };
        let _ = fs::remove_dir_all(&package.folder);
        let (weaver, aspects) = (weaver(), weaver().with_file_name("aspects"));
        let manifest = format!(
            r#"
            [workspace]
            [profile.dev]
            debug = false
            [profile.release]
            opt-level = "s"
            lto = true
            codegen-units = 1
            [package]
            name = "{name}"
            edition = "2024"
            [dependencies]
            relaylab-aspects = {{ path = {aspects:?}, features = {runtime:?}, optional = true }}
            [build-dependencies]
            relaylab-aspects-weaver = {{ path = {weaver:?} }}
            [features]
            default = ["aspects"]
            aspects = ["dep:relaylab-aspects"]
            "#
        );
        package.write("Cargo.toml", manifest);
        package.write("Cargo.lock", fs::read(weaver.join("../../Cargo.lock")).unwrap());
        package
            .write("build.rs", r#"fn main() { relaylab_aspects_weaver::weave("src/program.rs", &["aspects.toml"]) }"#);
        package.write("src/main.rs", r#"include!(env!("WOVEN_PROGRAM"));"#);
        package
    }

    /// With the files of the program of that name.
    pub fn program(name: &'static str, runtime: &[&str]) -> Self {
        let package = Self::new(name, runtime);
        package.copy(&weaver().join("tests/programs").join(name), "");
        package
    }

    pub fn copy(&self, from: &Path, to: &str) {
        for file in walkdir::WalkDir::new(from).into_iter().flatten().filter(|entry| entry.path().is_file()) {
            self.write(Path::new(to).join(file.relative_path()), fs::read(file.path()).unwrap());
        }
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.join(name)).unwrap_or_default()
    }

    pub fn cargo(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO"));
        command.args(arguments).current_dir(&self.folder).env("CARGO_TARGET_DIR", target());
        command.env("CARGO_NET_OFFLINE", "true").env("CARGO_TERM_COLOR", "never").env_remove("RELAYLAB_ASPECTS_FILE");
        command
    }

    /// Builds it, which must raise no warning, and gives the command that runs it.
    #[track_caller]
    pub fn build(&self, options: &[&str]) -> Command {
        let built = finish(self.cargo(&["build"]).args(options)).succeeded();
        assert!(!built.stderr.contains("warning"), "{}", built.stderr);
        self.command()
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(target().join("debug").join(self.name));
        command.current_dir(&self.folder).env_remove("RELAYLAB_ASPECTS_FILE").env_remove("RELAYLAB_ASPECTS_SOCKET");
        command
    }
}

pub fn finish(command: &mut Command) -> Finished {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Finished { success: output.status.success(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

impl Finished {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert!(self.success, "{}\n{}", self.stdout, self.stderr);
        self
    }
}

//! The app that `explore` and `record` drive from this machine.

use std::path::{Path, PathBuf};

use relaylab_browser::{AppOptions, DevTools, Site, WebApp};
use relaylab_protocol::AppTarget;
use relaylab_scenario::{Android, AndroidShell, Driver, Remote, Sensing, read_file};

use crate::failure::Failure;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "The app")]
pub struct AppArguments {
    /// A URL or a local HTML file; with --android, a package
    pub target: String,
    /// The folder to serve a local file from [default: the file's own]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// Drive the page at a TV's debug port, not a local Chromium
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "root")]
    devtools: Option<String>,
    /// Drive an Android app through adb
    #[arg(long, value_name = "SERIAL", num_args = 0..=1, require_equals = true, conflicts_with_all = ["devtools", "root", "init_script"])]
    android: Option<Option<String>>,
    /// JavaScript to run before the app, in each of its pages
    #[arg(long, value_name = "FILE")]
    pub init_script: Option<PathBuf>,
    /// The focused element, if it is not found by itself
    #[arg(long, value_name = "SELECTOR")]
    focus: Option<String>,
    /// The app's own function or value that gives the focus, such as app.focusPath
    #[arg(long, value_name = "NAME", conflicts_with = "focus")]
    focus_hook: Option<String>,
    /// The same for the screen's id
    #[arg(long, value_name = "NAME")]
    screen_hook: Option<String>,
    /// Whose key codes to send: auto, tizen, webos, hbbtv, firetv or keyboard
    #[arg(long, default_value_t)]
    remote: Remote,
}

fn real(path: &Path) -> Result<PathBuf, Failure> {
    path.canonicalize().map_err(|error| Failure::Usage(format!("cannot read {}: {error}", path.display())))
}

fn slashed(path: &Path) -> String {
    path.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
}

impl AppArguments {
    pub fn sensing(&self) -> Sensing {
        let Self { focus, focus_hook, screen_hook, remote, .. } = self.clone();
        Sensing { focus, focus_hook, screen_hook, remote, markers: None }
    }

    /// The file, and any query and fragment after its name.
    pub fn page(&self) -> Option<(&Path, &str)> {
        let whole = Path::new(&self.target).exists().then_some((&*self.target, ""));
        whole
            .or(AppTarget::page(&self.target))
            .filter(|_| self.android.is_none())
            .map(|(page, rest)| (Path::new(page), rest))
    }

    fn site(&self) -> Result<Site, Failure> {
        let Some((page, rest)) = self.page() else { return Ok(Site::Url(self.target.clone())) };
        if !page.exists() {
            return Err(Failure::Usage(format!(
                "there is no file {}; a URL starts with http:// or https://",
                page.display()
            )));
        }
        let page = real(&if page.is_dir() { page.join("index.html") } else { page.into() })?;
        let root = self.root.as_deref().map_or(Ok(page.with_file_name("")), real)?;
        let inner =
            page.strip_prefix(&root).map_err(|_| Failure::Usage(format!("{} is not inside --root", page.display())))?;
        Ok(Site::Folder { page: slashed(inner), root, rest: rest.into() })
    }

    /// The root's attributes for a scenario that is written into `folder`.
    pub fn header(&self, folder: &Path) -> Result<Vec<(String, String)>, Failure> {
        let Site::Folder { root, page, rest } = self.site()? else {
            return Ok(vec![("app".into(), self.target.clone())]);
        };
        let from = real(if folder.as_os_str().is_empty() { Path::new(".") } else { folder })?;
        let relative =
            |path: &Path| slashed(&Path::new(".").join(pathdiff::diff_paths(path, &from).unwrap_or(path.into())));
        let app = ("app".into(), relative(&root.join(page)).trim_start_matches("./").to_owned() + &rest);
        Ok([app].into_iter().chain(self.root.as_ref().map(|_| ("root".into(), relative(&root)))).collect())
    }

    /// `options` gets the sensing and the script of these arguments.
    pub fn open(&self, options: AppOptions, is_shown: bool) -> Result<Box<dyn Driver>, Failure> {
        let script = self.init_script.as_ref().map(|path| read_file(path).map_err(Failure::file("read", path)));
        let options = AppOptions { sensing: self.sensing(), init_script: script.transpose()?, ..options };
        let link = match (&self.android, &self.devtools, self.site()?) {
            (Some(serial), ..) => {
                return Ok(Box::new(Android::new(AndroidShell::choose(serial.clone()), &self.target)));
            }
            (_, Some(port), Site::Url(url)) => DevTools::attach(port, Some(url)),
            (_, Some(_), _) => {
                return Err(Failure::usage("a TV cannot read a local file; give a URL, or put the app in a pack"));
            }
            (_, None, site) => DevTools::local(&site, is_shown),
        };
        Ok(Box::new(WebApp::new(link.map_err(Failure::lab)?, options)))
    }
}

/// Runs blocking work on a thread, and tells it when the user interrupts.
pub async fn until_interrupted<T: Send + 'static>(work: impl FnOnce(&dyn Fn() -> bool) -> T + Send + 'static) -> T {
    let (stop, signal) = (tokio_util::sync::CancellationToken::new(), relaylab_microagent::stop_requested());
    let stopping = stop.clone();
    tokio::spawn(async move { (signal.await, stopping.cancel()) });
    tokio::task::spawn_blocking(move || work(&|| stop.is_cancelled())).await.expect("driving an app does not panic")
}

//! `harness explore` and `harness compare-models`.

use std::fs;
use std::path::{Path, PathBuf};

use relaylab_browser::AppOptions;
use relaylab_explorer::{Coverage, Explorer, Model, Options, differences};
use relaylab_protocol::Millis;
use relaylab_scenario::{Key, Scenario, read_file};

use crate::app::{AppArguments, until_interrupted};
use crate::failure::Failure;
use crate::reports::{is_stdout, prepare_files};
use crate::terminal::{self, BAD, FAINT, GOOD, WARNING, counted, one_line};

#[derive(clap::Args)]
pub struct Explore {
    /// The keys to try: arrows, default (arrows, ok and back), colours, digits, or keys by name, with commas
    #[arg(long, value_name = "LIST", default_value = "default")]
    keys: String,
    /// Start from this view, not from where the app puts the focus
    #[arg(long, value_name = "SELECTOR")]
    start: Option<String>,
    /// Never press OK on a view that has this selector, or this text in its label
    #[arg(long, value_name = "VIEW")]
    avoid: Vec<String>,
    /// Go no further than this many keys from the start
    #[arg(long, value_name = "N")]
    iterations: Option<u32>,
    /// Stop at this many views
    #[arg(long, value_name = "N", default_value_t = Options::default().views)]
    views: usize,
    /// Stop searching after this long
    #[arg(long, value_name = "TIME", default_value = "10m")]
    time: Millis,
    /// Write the model as JSON (`-` is standard output)
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the model for Graphviz
    #[arg(long, value_name = "FILE")]
    dot: Option<PathBuf>,
    /// Write one page with the faults and the map
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write each fault's scenario and screenshot into this folder
    #[arg(long, value_name = "DIR")]
    faults: Option<PathBuf>,
    /// Write scenarios that cover the model into this folder
    #[arg(long, value_name = "DIR")]
    generate: Option<PathBuf>,
    /// What they cover: views, edges or edge-pairs
    #[arg(long, default_value = "edges", requires = "generate")]
    coverage: Coverage,
    /// Mend these scenarios, or those in these folders, where the app has changed. The old text is kept as FILE.bak
    #[arg(long, value_name = "PATH", num_args = 1.., conflicts_with = "generate")]
    repair: Vec<PathBuf>,
    #[command(flatten)]
    app: AppArguments,
}

fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), Failure> {
    if is_stdout(path) {
        return std::io::Write::write_all(&mut std::io::stdout(), contents.as_ref()).map_err(Failure::lab);
    }
    fs::write(path, contents).map_err(Failure::file("write", path))
}

fn scenarios_in(path: &Path) -> Result<Vec<PathBuf>, Failure> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let files = relaylab_pack::files_under(path).map_err(Failure::usage)?.into_iter();
    Ok(files.filter(|file| file.name.ends_with(".xml") && !file.name.contains('/')).map(|file| file.source).collect())
}

impl Explore {
    pub async fn run(self) -> Result<u8, Failure> {
        until_interrupted(move |is_interrupted| self.explore(is_interrupted)).await
    }

    fn explore(&self, is_interrupted: &dyn Fn() -> bool) -> Result<u8, Failure> {
        let tests = self.read_tests()?;
        self.prepare(&tests)?;
        let options = Options {
            keys: Key::parse_list(&self.keys).map_err(Failure::Usage)?,
            start: self.start.clone(),
            avoid: self.avoid.clone(),
            iterations: self.iterations,
            views: self.views,
            time: self.time.as_duration(),
            header: self.app.header(self.faults.as_deref().unwrap_or(Path::new(".")))?,
            sensing: self.app.sensing(),
        };
        let events = tests.iter().flat_map(|test| test.events.clone()).collect();
        let mut driver = self.app.open(AppOptions { is_fenced: true, events, ..AppOptions::default() }, false)?;
        let mut explorer = Explorer::new(&mut *driver, options, is_interrupted);
        let model = Model { app: self.app.target.clone(), ..explorer.explore().map_err(Failure::lab)? };
        print_model(&model);
        self.write_model(&model)?;
        let mut is_red = !model.faults.is_empty();
        if let Some(trouble) = &model.trouble {
            let page = self.app.page().and_then(|(page, _)| read_file(page).ok()).unwrap_or_default();
            let hint = if model.views.is_empty() && page.contains("\"../") {
                ", or pass --root if its scripts lie outside its folder"
            } else {
                ""
            };
            let code = Failure::Lab(format!("{trouble}{hint}")).report();
            return Ok(if is_red { 1 } else { code });
        }
        if let Some(folder) = &self.generate {
            let suite = explorer.generate(self.coverage, self.app.header(folder)?).map_err(Failure::lab)?;
            suite.tests.iter().try_for_each(|(name, text)| write(&folder.join(name).with_extension("xml"), text))?;
            let (tests, cover) =
                (counted(suite.tests.len(), "scenario"), format!("{} of {}", suite.covered, suite.goals));
            terminal::say(&format!("Wrote {tests} to {}: {} presses cover {cover}", folder.display(), suite.presses));
        }
        for test in &tests {
            is_red |= !repair(&mut explorer, test)?;
            self.note_another_app(test)?;
        }
        Ok(is_red.into())
    }

    /// `harness run` goes by a scenario's own `app`, and a repair by the one that was explored.
    fn note_another_app(&self, test: &Scenario) -> Result<(), Failure> {
        let header = self.app.header(Path::new(&test.files[0].name).parent().unwrap_or(Path::new(".")))?;
        let is_explored =
            |own: &str| header.iter().any(|(name, app)| name == "app" && app == own.trim_start_matches("./"));
        if let Some(own) = test.settings.app.as_deref().filter(|own| !is_explored(own)) {
            terminal::say(&format!(
                "  {WARNING}that holds for {}; its own `app` is {}{WARNING:#}",
                self.app.target,
                one_line(own)
            ));
        }
        Ok(())
    }

    fn read_tests(&self) -> Result<Vec<Scenario>, Failure> {
        let paths = self.repair.iter().map(|path| scenarios_in(path)).collect::<Result<Vec<_>, _>>()?.concat();
        if paths.is_empty() && !self.repair.is_empty() {
            return Err(Failure::usage("--repair found no scenario there"));
        }
        let mut tests = paths
            .iter()
            .map(|path| relaylab_pack::read_scenario(path, &|_| None).map_err(Failure::usage))
            .collect::<Result<Vec<_>, _>>()?;
        // A file that another includes starts from wherever that one has got to.
        let included: Vec<_> = tests.iter().flat_map(|test| &test.files[1..]).map(|file| file.name.clone()).collect();
        tests.retain(|test| !included.contains(&test.files[0].name));
        Ok(tests)
    }

    fn prepare(&self, tests: &[Scenario]) -> Result<(), Failure> {
        let folder =
            self.app.page().map(|(page, _)| if page.is_dir() { page.into() } else { page.with_file_name(".") });
        let own = folder.as_deref().into_iter().chain(self.app.init_script.as_deref());
        let inputs = Vec::from_iter(own.chain(tests.iter().map(|test| Path::new(&test.files[0].name))));
        prepare_files(
            &Vec::from_iter([&self.json, &self.dot, &self.html].into_iter().flatten().map(PathBuf::as_path)),
            &inputs,
        )?;
        for folder in [&self.faults, &self.generate].into_iter().flatten() {
            fs::create_dir_all(folder).map_err(Failure::file("create", folder))?;
            // Earlier ones may have been edited, and any that stayed would pass for this run's.
            if let Some(earlier) = scenarios_in(folder)?.first() {
                return Err(Failure::Usage(format!(
                    "{} is there already; name an empty or a new folder",
                    earlier.display()
                )));
            }
        }
        Ok(())
    }

    fn write_model(&self, model: &Model) -> Result<(), Failure> {
        type Form = fn(&Model) -> String;
        let forms: [(_, Form); _] = [(&self.json, Model::json), (&self.dot, Model::dot), (&self.html, Model::html)];
        forms.into_iter().try_for_each(|(path, form)| path.iter().try_for_each(|path| write(path, form(model))))?;
        let Some(folder) = &self.faults else { return Ok(()) };
        model.fault_files().iter().try_for_each(|(name, bytes)| write(&folder.join(name), bytes))
    }
}

fn print_model(model: &Model) {
    model
        .summary()
        .iter()
        .for_each(|(heading, text)| terminal::say(&format!("{FAINT}{heading:12}{FAINT:#}{}", one_line(text))));
    for fault in &model.faults {
        let places = if fault.count > 1 { format!(" (in {} places)", fault.count) } else { String::new() };
        terminal::say(&format!(
            "\n{BAD}{}{BAD:#}  {}{places}\n  keys: {}",
            fault.kind,
            one_line(&fault.message),
            fault.spelt_keys()
        ));
    }
    match model.faults.len() {
        0 if model.trouble.is_some() => {}
        0 => terminal::say(&format!("\n{GOOD}No fault found{GOOD:#}")),
        count => terminal::say(&format!("\n{BAD}{} found{BAD:#}", counted(count, "fault"))),
    }
}

/// Answers whether the test now passes.
fn repair(explorer: &mut Explorer<'_>, test: &Scenario) -> Result<bool, Failure> {
    let (name, old) = (&test.files[0].name, &test.files[0].text);
    let load = |text: &str| {
        Scenario::load(name, &|file| if file == name { Ok(text.into()) } else { read_file(file.as_ref()) }, &|_| None)
    };
    let repair = explorer.repair(test, &load).map_err(Failure::lab)?;
    match (&repair.failure, &repair.text) {
        (Some(failure), _) => terminal::say(&format!(
            "{BAD}cannot repair{BAD:#}  {}\n  re-routing does not mend it; if the change is meant, edit or generate the test anew",
            one_line(failure.lines().next().unwrap_or_default())
        )),
        (None, None) => terminal::say(&format!("{GOOD}valid{GOOD:#}     {name}")),
        (None, Some(text)) => {
            let numbers = [String::new()].into_iter().chain((2..).map(|number| number.to_string()));
            let free = numbers.map(|number| PathBuf::from(format!("{name}.bak{number}"))).find(|path| !path.exists());
            write(&free.unwrap_or_default(), old)?;
            write(name.as_ref(), text)?;
            terminal::say(&format!("{GOOD}repaired{GOOD:#}  {name}"));
            repair.changes.iter().for_each(|change| terminal::say(&format!("  {}", one_line(change))));
        }
    }
    Ok(repair.failure.is_none())
}

#[derive(clap::Args)]
pub struct CompareModels {
    /// A file that `harness explore --json` wrote
    old: PathBuf,
    /// A later one
    new: PathBuf,
}

impl CompareModels {
    /// Exits with 1 if they differ.
    pub fn run(self) -> Result<u8, Failure> {
        let read = |path: &PathBuf| {
            let model = serde_json::from_slice::<Model>(&fs::read(path).map_err(Failure::file("read", path))?);
            let model = model
                .map_err(|error| Failure::Usage(format!("{} is not an explorer's model: {error}", path.display())))?;
            (model.format == Model::FORMAT)
                .then_some(model)
                .ok_or_else(|| Failure::Usage(format!("{} is from a later version", path.display())))
        };
        let lines = differences(&read(&self.old)?, &read(&self.new)?);
        lines.iter().for_each(|line| terminal::say(&one_line(line)));
        terminal::say(&counted(lines.len(), "difference"));
        Ok((!lines.is_empty()).into())
    }
}

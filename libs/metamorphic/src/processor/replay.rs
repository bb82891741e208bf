//! Recorded answers as the processor: a table with a row for each request.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::template::{self, Filler, ModelPath, Words};
use super::{Answer, Request, Trouble};
use crate::model::folder::Input;
use crate::problem::{Problem, Text, hint, listed};
use crate::value::{Value, is_rounded};

/// Columns of the recordings that runs make.
const INPUT: &str = "input";
const ERROR: &str = "error";

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Recording {
    file: PathBuf,
    /// For each column that identifies a row, a template of what it holds.
    #[serde(rename = "match")]
    matched: BTreeMap<String, String>,
    /// Each output's column, if that does not have the output's name.
    #[serde(default)]
    outputs: BTreeMap<String, String>,
    #[serde(skip)]
    columns: Vec<String>,
    #[serde(skip)]
    rows: Vec<csv::StringRecord>,
    #[serde(skip)]
    index: HashMap<Vec<String>, Vec<usize>>,
}

pub(crate) fn fingerprints<'a>(inputs: impl IntoIterator<Item = &'a Input>) -> String {
    inputs.into_iter().map(|input| &**input.model.fingerprint()).collect::<Vec<_>>().join("+")
}

impl Recording {
    pub fn of_run(file: PathBuf) -> Self {
        Self { file, matched: [(INPUT.into(), "{input}".into())].into(), ..Self::default() }
    }

    /// The error has the template that is wrong, and why.
    pub fn check(&self) -> Result<(), (String, String)> {
        self.matched.values().try_for_each(|text| {
            let roots = ["model", "files", "settings", INPUT];
            let paths = template::paths(text, &Words::new()).map_err(|why| (text.clone(), why))?;
            let unknown =
                paths.into_iter().filter_map(|path| path.split('.').next()).find(|root| !roots.contains(root));
            unknown
                .map_or(Ok(()), |root| Err((text.clone(), format!("there is no `{root}` here{}", hint(root, roots)))))
        })
    }

    pub fn model_paths(&self) -> Vec<ModelPath<'_>> {
        self.matched.values().flat_map(|text| template::model_paths(text, &Words::new())).collect()
    }

    /// Answers with the file's path.
    pub fn read(&mut self, folder: &Path) -> Result<PathBuf, Problem> {
        let Text { path, text } = Text::read(&folder.join(&self.file))?;
        let wanted: Vec<_> = self.matched.keys().chain(self.outputs.values()).collect();
        let names_all = |line: &&str| wanted.iter().all(|name| line.to_lowercase().contains(&name.to_lowercase()));
        // A title may stand above the header.
        let header = text.lines().find(names_all).or(text.lines().next()).unwrap_or_default();
        let delimiter = (*b"\t;,").into_iter().max_by_key(|sign| header.matches(char::from(*sign)).count());
        let mut reader = csv::ReaderBuilder::new();
        reader.delimiter(delimiter.unwrap_or(b',')).has_headers(false).flexible(true).trim(csv::Trim::All);
        let rows = reader.from_reader(text.as_bytes()).into_records().collect::<Result<Vec<_>, _>>();
        let mut rows = rows.map_err(|error| Problem::about(&path, error.to_string()))?;
        rows.retain(|row| row.iter().any(|cell| !cell.is_empty()));
        let spelled = |cell: &str| {
            wanted.iter().find(|name| name.eq_ignore_ascii_case(cell)).map_or(cell, |name| name).to_owned()
        };
        let is_header =
            |row: &csv::StringRecord| wanted.iter().all(|name| row.iter().any(|cell| spelled(cell) == **name));
        let mut rows = rows.drain(rows.iter().position(is_header).unwrap_or(0)..);
        (self.columns, self.rows) = (rows.next().iter().flatten().map(spelled).collect(), rows.collect());
        if let Some(name) = wanted.iter().find(|name| self.column(name).is_none()) {
            let known = self.columns.iter().map(String::as_str);
            return Err(Problem::about(&path, format!("it has no column `{name}`{}", hint(name, known))));
        }
        if let Some(row) = self.rows.iter().position(|row| row.len() != self.columns.len()) {
            return Err(Problem::about(
                &path,
                format!("row {} does not have a cell for each column", self.number(row)),
            ));
        }
        for row in 0..self.rows.len() {
            self.index.entry(self.key_of(row)).or_default().push(row);
        }
        Ok(path)
    }

    fn column(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column == name)
    }

    fn key(&self, inputs: &[Input], settings: &Json) -> Result<Vec<String>, String> {
        let files: Json = inputs
            .iter()
            .map(|its| json!({"source": *its.source, "relation": *its.relation, "name": *its.name}))
            .collect();
        let model = self.matched.values().any(|text| text.contains("model")).then(|| inputs[0].model.to_json());
        let scope = json!({"files": files, "model": model, "settings": settings, INPUT: fingerprints(inputs)});
        let filler = Filler { scope: &scope, words: &Words::new() };
        self.matched.values().map(|text| Ok(comparable(filler.text(text)?.unwrap_or_default().trim()))).collect()
    }

    pub fn prepare(&self, inputs: Vec<Input>, outputs: &[&str], settings: &Json) -> Result<Request, String> {
        if let Some(output) =
            outputs.iter().find(|output| !self.outputs.contains_key(**output) && self.column(output).is_none())
        {
            return Err(format!("the recording has no column for `{output}`"));
        }
        let key = self.key(&inputs, settings)?;
        let shown = self
            .matched
            .keys()
            .zip(&key)
            .map(|(column, cell)| format!("{column} = {cell:?}"))
            .collect::<Vec<_>>()
            .join(", ");
        let Some(rows) = self.index.get(&key) else { return Err(format!("nothing was recorded for {shown}")) };
        let shown = format!("row {} of {} ({shown})", self.number(rows[0]), self.file.display());
        Ok(Request { key: rows[0].to_string(), shown, writes: false, index: rows[0], inputs })
    }

    fn number(&self, row: usize) -> u64 {
        self.rows[row].position().map_or(0, |position| position.record() + 1)
    }

    fn key_of(&self, row: usize) -> Vec<String> {
        self.matched
            .keys()
            .filter_map(|name| self.column(name))
            .map(|column| comparable(&self.rows[row][column]))
            .collect()
    }

    fn cells(&self, row: usize) -> serde_json::Map<String, Json> {
        let renamed = self.outputs.iter().filter_map(|(output, column)| Some((output, self.column(column)?)));
        let all = self.columns.iter().zip(0..).chain(renamed).map(|(name, column)| (name, &self.rows[row][column]));
        all.filter(|(_, cell)| !cell.is_empty()).map(|(name, cell)| (name.clone(), uncell(cell))).collect()
    }

    pub fn answer(&self, request: &Request) -> Result<Answer, Trouble> {
        let rows = &self.index[&self.key_of(request.index)];
        let mut answer = Answer { outputs: self.cells(request.index), ..Answer::default() };
        for cells in rows.iter().map(|row| self.cells(*row)) {
            if let Some(why) = cells.get(ERROR) {
                return Err(format!("as recorded: {}", template::plain(why)).into());
            }
            answer.outputs.retain(|name, value| cells.get(name) == Some(value));
        }
        if rows.len() > 1 {
            let numbers = listed(rows.iter().map(|row| self.number(*row)), 5);
            answer.excuse = format!(" on which rows {numbers} agree; match on more columns");
        }
        Ok(answer)
    }
}

/// 40, 40.0 and 4E1 are one number.
fn comparable(cell: &str) -> String {
    let number = Value::parse_number(cell).filter(|number| !matches!(number, Value::Real(real) if is_rounded(*real)));
    number.map_or_else(|| cell.into(), |number| number.to_string())
}

/// A run records text as JSON, which keeps its spaces and keeps a spreadsheet from taking it for a formula.
fn uncell(cell: &str) -> Json {
    serde_json::from_str::<String>(cell).unwrap_or_else(|_| cell.into()).into()
}

/// `answers` has, for each input's fingerprint, the request and what came of it.
pub(crate) fn write(outputs: &[&str], answers: BTreeMap<String, (String, Result<Arc<Answer>, Trouble>)>) -> String {
    let mut table = csv::Writer::from_writer(Vec::new());
    let mut rows =
        vec![[INPUT, "request", ERROR].iter().chain(outputs).map(|name| (*name).to_owned()).collect::<Vec<_>>()];
    for (input, (request, answered)) in answers {
        let (error, given) = match &answered {
            Ok(answer) => (String::new(), Some(&answer.outputs)),
            Err(Trouble::Failed(why)) => (json!(why).to_string(), None),
            Err(_) => continue,
        };
        let cells = outputs
            .iter()
            .map(|name| given.and_then(|given| given.get(*name)).map(Json::to_string).unwrap_or_default());
        rows.push([input, request, error].into_iter().chain(cells).collect());
    }
    rows.iter().try_for_each(|row| table.write_record(row)).expect("the rows have one length, and go to memory");
    String::from_utf8_lossy(&table.into_inner().unwrap_or_default()).into()
}

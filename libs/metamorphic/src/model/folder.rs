//! A folder of source models, with the follow-ups that are supplied as `SOURCE/RELATION/NAME.model`.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Model;
use super::ecore::MetaModel;
use crate::problem::Problem;

const EXTENSIONS: [&str; 4] = ["model", "xmi", "xml", "json"];

/// A model, and where it came from.
#[derive(Clone, Debug)]
pub(crate) struct Input {
    pub model: Arc<Model>,
    /// The source's name, whether this is the source or one of its follow-ups.
    pub source: Arc<str>,
    /// The folder of a supplied follow-up, and otherwise empty.
    pub relation: Arc<str>,
    /// The file's name without its extension, or for a derived follow-up, what was changed.
    pub name: Arc<str>,
}

#[derive(Debug)]
pub(crate) struct Source {
    pub input: Input,
    /// By the relation's name in lower case.
    pub supplied: BTreeMap<String, Vec<Input>>,
}

/// Every file that is read is added to `files`.
pub(crate) fn read(folder: &Path, meta: &Arc<MetaModel>, files: &mut Vec<PathBuf>) -> Result<Vec<Source>, Problem> {
    let mut models_in = |folder: &Path| {
        let mut models = BTreeMap::<Arc<str>, _>::new();
        for path in entries(folder)?.into_iter().filter(|path| is_model(path)) {
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            if models.insert(name.into(), Arc::new(Model::read(&path, meta)?)).is_some() {
                return Err(Problem::about(&path, "another model in this folder has the same name; rename one"));
            }
            files.push(path);
        }
        Ok(models)
    };
    let mut sources = Vec::new();
    for (name, model) in models_in(folder)? {
        let (own, mut supplied) = (folder.join(&*name), BTreeMap::<_, Vec<_>>::new());
        let input = Input { model, source: name.clone(), relation: "".into(), name };
        for inner in own.is_dir().then(|| entries(&own)).transpose()?.into_iter().flatten().filter(|path| path.is_dir())
        {
            let relation: Arc<str> = inner.file_name().unwrap_or_default().to_string_lossy().into();
            for (name, model) in models_in(&inner)? {
                let follow_up = Input { model, name, relation: relation.clone(), source: input.source.clone() };
                supplied.entry(relation.to_lowercase()).or_default().push(follow_up);
            }
        }
        sources.push(Source { input, supplied });
    }
    refuse_unread(folder, &files.iter().map(PathBuf::as_path).collect())?;
    Ok(sources)
}

fn is_model(path: &Path) -> bool {
    path.is_file() && EXTENSIONS.iter().any(|known| path.extension().is_some_and(|its| its.eq_ignore_ascii_case(known)))
}

/// Whoever put a model there believes that it is tested.
fn refuse_unread(folder: &Path, read: &HashSet<&Path>) -> Result<(), Problem> {
    for path in entries(folder)? {
        if path.is_dir() {
            refuse_unread(&path, read)?;
        } else if is_model(&path) && !read.contains(&*path) {
            let why = "this model would not be used; a source goes in the models' folder itself, and a follow-up in \
                       SOURCE/RELATION/ there, where SOURCE is a source's name";
            return Err(Problem::about(&path, why));
        }
    }
    Ok(())
}

/// Without the hidden files that editors and macOS leave.
fn entries(folder: &Path) -> Result<Vec<PathBuf>, Problem> {
    let listed = std::fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let listed = listed.map_err(|error| Problem::about(folder, format!("cannot read the folder: {error}")))?;
    let shown = listed.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    Ok(shown.map(std::fs::DirEntry::path).collect())
}

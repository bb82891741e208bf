//! An HTTP API as the processor, driven by its definition alone.

mod api;
mod paging;
mod wire;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::template::{self, Filler, at};
use super::{Answer, HttpRequest, Request, Session, Trouble};
use crate::model::folder::Input;
use crate::problem::listed;
use crate::value::Value;
pub(super) use api::Api;
use api::{Operation, Step, is_within};
use paging::Pager;
use wire::Reading;
pub(super) use wire::Wire;

/// A request that takes a write back.
pub(crate) struct Undo<'a> {
    api: &'a Api,
    step: &'a Step,
    request: HttpRequest,
}

impl Api {
    /// The error says what the API has no way to ask.
    pub fn prepare(&self, inputs: Vec<Input>, outputs: &[&str], settings: &Json) -> Result<Request, String> {
        let [Input { model, .. }] = &inputs[..] else {
            return Err("an HTTP processor takes the models of one meta-model".into());
        };
        let mut scope = json!({"settings": settings, "model": model.to_json()});
        let is_for_it =
            |operation: &Operation| operation.when.iter().all(|(path, value)| at(&scope["model"], path) == Some(value));
        let index = self.operations.iter().position(is_for_it).ok_or_else(|| {
            let asked: BTreeSet<_> = self.operations.iter().flat_map(|operation| operation.when.keys()).collect();
            let has =
                asked.into_iter().map(|path| format!("{path} = {}", at(&scope["model"], path).unwrap_or(&Json::Null)));
            format!("it has no operation for {}", listed(has, 5))
        })?;
        let operation = &self.operations[index];
        if let Some(output) = outputs.iter().find(|output| !operation.outputs.contains_key(**output)) {
            return Err(format!("its operation for this model gives no `{output}`"));
        }
        // Leaving out part of a model would test another request than the one that the relation is about.
        let read: BTreeSet<_> =
            operation.paths(&self.words).into_iter().filter(|path| is_within(path, "model")).collect();
        let known = operation
            .when
            .keys()
            .chain(&self.ignore)
            .map(String::as_str)
            .chain(read.iter().filter_map(|path| path.strip_prefix("model.")));
        let stated = model.stated().into_iter().filter(|(_, value)| **value != Value::Text("".into()));
        let unread: Vec<_> =
            stated.map(|(path, _)| path).filter(|path| !known.clone().any(|start| is_within(path, start))).collect();
        if !unread.is_empty() && !read.contains("model") {
            return Err(format!("its requests have no place for {}", listed(unread, 5)));
        }
        let key =
            json!([index, read.iter().map(|path| (*path, at(&scope, path))).collect::<BTreeMap<_, _>>()]).to_string();

        let pager = self.pager(operation, &scope)?;
        scope["page"] = pager.as_ref().map(Pager::page).into();
        let requests = operation
            .steps
            .iter()
            .map(|step| Ok(self.request(step, &scope, false)?.filter(|_| !operation.writes || !step.is_read())));
        let mut requests = requests.collect::<Result<Vec<_>, String>>()?.into_iter().flatten();
        let main = if operation.writes { requests.next() } else { requests.next_back() };
        let main =
            main.map_or_else(|| "a request that depends on an earlier one".into(), |request| request.to_string());
        let extent = pager.map(|pager| pager.limit.map_or(" (all pages)".into(), |limit| format!(" (up to {limit})")));
        Ok(Request { key, shown: main + &extent.unwrap_or_default(), writes: operation.writes, index, inputs })
    }

    fn pager<'a>(&self, operation: &'a Operation, scope: &Json) -> Result<Option<Pager<'a>>, String> {
        let (filler, is_numbered) =
            (Filler { scope, words: &self.words }, operation.paths(&self.words).contains(&"page.number"));
        operation.paging.as_ref().map(|paging| Pager::new(paging, is_numbered, &filler)).transpose()
    }
}

/// One run of an operation.
struct Run<'a, 's> {
    session: &'s Session<'a>,
    api: &'a Api,
    operation: &'a Operation,
    round: usize,
    scope: Json,
    answer: Answer,
    /// Whether the API may have changed anything.
    has_written: bool,
}

pub(super) fn execute<'a>(
    session: &Session<'a>,
    api: &'a Api,
    request: &Request,
    round: usize,
    undo: &mut Vec<Undo<'a>>,
) -> Result<Answer, Trouble> {
    let scope = json!({"settings": session.processor.settings, "model": request.inputs[0].model.to_json(), "kept": {}});
    let operation = &api.operations[request.index];
    let mut run = Run { session, api, operation, round, scope, answer: Answer::default(), has_written: false };
    let ran = run.steps();
    if let Some(step) = operation.undo.as_ref().filter(|_| run.has_written) {
        match api.undoing(step, &run.scope)? {
            Some(request) => undo.push(Undo { api, step, request }),
            None if ran.is_ok() => {
                return Err(format!("the API did not say what {} made, so it cannot be undone", request.shown).into());
            }
            None => {}
        }
    }
    ran?;
    let filler = Filler { scope: &run.scope, words: &api.words };
    for (name, text) in &operation.outputs {
        run.answer.outputs.extend(filler.json(&text.as_str().into())?.map(|value| (name.clone(), value)));
    }
    Ok(run.answer)
}

impl Run<'_, '_> {
    fn filler(&self) -> Filler<'_> {
        Filler { scope: &self.scope, words: &self.api.words }
    }

    fn steps(&mut self) -> Result<(), Trouble> {
        if let Some(file) = &self.operation.file {
            let path = self
                .session
                .folder
                .join(self.filler().text(file)?.ok_or_else(|| format!("the model gives no {file} to upload"))?);
            let size = path.metadata().map_err(|error| format!("cannot upload {}: {error}", path.display()))?.len();
            self.scope["file"] = json!({"path": path.to_string_lossy(), "size": size});
        }
        let (last, earlier) = self.operation.steps.split_last().expect("an operation was checked to have a request");
        earlier.iter().try_for_each(|step| self.step(step, false).map(drop))?;
        let Some(mut pager) = self.api.pager(self.operation, &self.scope)? else {
            return self.step(last, false).map(drop);
        };
        loop {
            self.scope["page"] = pager.page();
            if !pager.take(&*self.step(last, true)?)? {
                break;
            }
        }
        let ids: Vec<_> = pager.ids.iter().map(Value::from_json).collect();
        self.scope["found"] = json!({"count": ids.iter().collect::<BTreeSet<_>>().len(), "ids": pager.ids});
        self.answer.ids = Some(ids);
        Ok(())
    }

    fn step(&mut self, step: &Step, is_page: bool) -> Result<Arc<Reading>, Trouble> {
        let Self { session, api, operation, .. } = *self;
        // Sending the file can be given up, as what it belongs to is then either known or not yet made.
        let request = api.request(step, &self.scope, operation.writes && !step.has_file())?;
        let request = request.ok_or_else(|| {
            String::from("a request's address needs a value that neither the model nor an earlier response has")
        })?;
        self.answer.exchanges.push(BuildHasherDefault::<DefaultHasher>::default().hash_one(&request));
        let read = || {
            let response = session.send(api, step, &request, false)?;
            let reading = Reading::of(&response, step, operation.paging.as_ref().filter(|_| is_page));
            Ok(Arc::new(reading.map_err(|why| format!("{request}: {why}"))?))
        };
        self.has_written |= operation.writes && !step.is_read();
        let reading =
            if operation.writes { read() } else { session.wire.readings.get((self.round, request.clone()), read) }?;
        reading.kept.iter().for_each(|(name, value)| self.scope["kept"][name] = value.clone());
        for (name, text) in &step.expect {
            let (wanted, found) = (self.filler().text(text)?, at(&self.scope["kept"], name).map(template::plain));
            if found.is_none() || wanted != found {
                let [found, wanted] = [found, wanted].map(|text| text.unwrap_or("nothing".into()));
                return Err(format!("{request}: the response has {found} as `{name}`, and should have {wanted}").into());
            }
        }
        Ok(reading)
    }
}

impl Session<'_> {
    /// Takes writes back, the latest first. `earlier` is what had already gone wrong.
    pub fn undo(&self, mut undo: Vec<Undo<'_>>, earlier: Option<&Trouble>) -> Result<(), Trouble> {
        undo.dedup_by(|a, b| a.request == b.request);
        let why = |trouble: Trouble| if let Trouble::Failed(why) = trouble { Some(why) } else { None };
        let left: Vec<_> = undo
            .iter()
            .rev()
            .filter_map(|undo| self.send(undo.api, undo.step, &undo.request, true).err())
            .filter_map(why)
            .collect();
        let before = earlier.cloned().and_then(why).map(|why| format!(" (after: {why})")).unwrap_or_default();
        if left.is_empty() {
            Ok(())
        } else {
            Err(format!("a write could not be undone, so undo it by hand: {}{before}", left.join("; ")).into())
        }
    }
}

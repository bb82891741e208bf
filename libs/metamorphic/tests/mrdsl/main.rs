//! The engine, through its public interface, with a host that is a closure.

mod derivation;
mod http;
mod language;
mod limits;
mod samples;
mod services;
mod vacuity;

use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use relaylab_metamorphic::*;
use serde_json::Value as Json;

const ECORE: &str = r##"<ecore:EPackage xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xmlns:ecore="http://www.eclipse.org/emf/2002/Ecore">
  <eClassifiers xsi:type="ecore:EClass" name="Order">
    <eStructuralFeatures xsi:type="ecore:EAttribute" name="customer" eType="ecore:EDataType e#//EString"/>
    <eStructuralFeatures xsi:type="ecore:EAttribute" name="limit" eType="ecore:EDataType e#//EInt">
      <eAnnotations source="relaylab"><details key="min" value="1"/><details key="max" value="90"/></eAnnotations>
    </eStructuralFeatures>
    <eStructuralFeatures xsi:type="ecore:EAttribute" name="weight" eType="ecore:EDataType e#//EDouble"/>
    <eStructuralFeatures xsi:type="ecore:EAttribute" name="speed" eType="#//Speed"/>
    <eStructuralFeatures xsi:type="ecore:EAttribute" name="notes" upperBound="-1" eType="ecore:EDataType e#//EString"/>
    <eStructuralFeatures xsi:type="ecore:EReference" name="items" upperBound="-1" eType="#//Item" containment="true"/>
    <eStructuralFeatures xsi:type="ecore:EReference" name="bonus" eType="#//Item" containment="true"/>
    <eStructuralFeatures xsi:type="ecore:EReference" name="favourite" eType="#//Item"/>
  </eClassifiers>
  <eClassifiers xsi:type="ecore:EClass" name="Item">
    <eStructuralFeatures xsi:type="ecore:EAttribute" name="price" lowerBound="1" eType="ecore:EDataType e#//EInt"/>
  </eClassifiers>
  <eClassifiers xsi:type="ecore:EClass" name="Gift" eSuperTypes="#//Item"/>
  <eClassifiers xsi:type="ecore:EEnum" name="Speed"><eLiterals name="SLOW"/><eLiterals name="FAST" value="1"/></eClassifiers>
</ecore:EPackage>"##;
const ORDER: &str = r#"{"eClass": "Order", "customer": "Ada", "limit": 10, "weight": 2.5, "notes": ["a", "b", "a"],
    "items": [{"price": 3}, {"eClass": "Gift", "price": 5}, {"price": 3}], "favourite": {"$ref": "//@items.1"}}"#;

struct Folder(tempfile::TempDir);

impl Folder {
    fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With a shop's meta-model, and one order.
    fn shop() -> Self {
        let folder = Self::empty();
        folder.write("shop.ecore", ECORE);
        folder.write("models/order.json", ORDER);
        folder
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        path
    }

    /// The features are on line 3, and the relations on line 5.
    fn program(&self, features: &str, relations: &str) -> Result<Program, String> {
        let text = format!(
            "metamodel 'shop.ecore' with m1, m2, m3 models 'models'\nFeatures {{ Limit: Int Customer: String\n{features}\n\
             }} output Features {{ Total: Long Found: Set Id: String }} MetamorphicRelations {{\n{relations}\n}}"
        );
        load(&self.write("shop.gotten", &text))
    }

    fn processor(&self, definition: &str, settings: &[(&str, &str)]) -> Processor {
        self.write("processor.toml", definition);
        let settings = settings.iter().map(|(name, value)| (name.to_string(), value.to_string()));
        Definition::load("processor.toml", self.0.path()).unwrap().with(settings.collect()).unwrap()
    }

    /// With a command that gives this for each model.
    fn run(
        &self,
        program: &Program,
        settings: &[(&str, &str)],
        outputs: impl Fn(&Json) -> Json + Sync,
    ) -> Vec<Verdict> {
        run(program, &self.processor("command.run = ['x']", settings), &Calculator(outputs))
    }
}

fn load(path: &Path) -> Result<Program, String> {
    Program::load(path, None).map_err(|problems| lines(&problems))
}

fn lines(problems: &[Problem]) -> String {
    problems.iter().map(|problem| format!("{problem}\n")).collect()
}

fn run(program: &Program, processor: &Processor, host: &dyn Host) -> Vec<Verdict> {
    let mut verdicts = Vec::new();
    Plan::new(program, processor).unwrap().run(host, &mut |verdict| verdicts.push(verdict));
    verdicts.sort_by(|a, b| a.name.cmp(&b.name));
    verdicts
}

#[track_caller]
fn says(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text}");
}

#[track_caller]
fn all_are(verdicts: &[Verdict], status: Status, message: &str) {
    assert!(
        !verdicts.is_empty() && verdicts.iter().all(|its| its.status == status && its.message.contains(message)),
        "{verdicts:#?}"
    );
}

struct Calculator<F>(F);

impl<F: Fn(&Json) -> Json + Sync> Host for Calculator<F> {
    fn send(&self, request: &HttpRequest) -> Result<HttpResponse, String> {
        panic!("{request} is sent");
    }

    fn run_command(&self, input: &Path) -> Result<Vec<u8>, String> {
        let input: Json = serde_json::from_slice(&std::fs::read(input).unwrap()).unwrap();
        Ok(self.0(&input["models"][0]).to_string().into())
    }

    fn is_stopped(&self) -> bool {
        false
    }
}

fn answer(status: u16, body: Json) -> HttpResponse {
    HttpResponse { status, body: body.to_string().into(), ..HttpResponse::default() }
}

/// Answers each request, given how many came before it.
struct Server<F>(F, Mutex<Vec<HttpRequest>>);

impl<F: Fn(&HttpRequest, usize) -> HttpResponse + Sync> Server<F> {
    fn new(answer: F) -> Self {
        Self(answer, Mutex::default())
    }
}

impl<F: Fn(&HttpRequest, usize) -> HttpResponse + Sync> Host for Server<F> {
    fn send(&self, request: &HttpRequest) -> Result<HttpResponse, String> {
        let mut seen = self.1.lock();
        seen.push(request.clone());
        let before = seen.len() - 1;
        drop(seen);
        Ok(self.0(request, before))
    }

    fn run_command(&self, _: &Path) -> Result<Vec<u8>, String> {
        panic!("a command is run");
    }

    fn is_stopped(&self) -> bool {
        false
    }
}

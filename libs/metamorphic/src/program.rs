//! A `.gotten` file, checked, with its meta-models and models.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::evaluate::{Evaluated, Evaluator, Fault, World};
use crate::language::check::Checker;
use crate::language::file::{self, FeatureLine, MetaModelLine, RelationLine};
use crate::language::tree::{Expr, Node, Word};
use crate::model::ecore::MetaModel;
use crate::model::{Model, folder};
use crate::problem::{Mistake, Problem, Span, Text, hint, mistake};
use crate::value::{Collection, Type, Value};

#[derive(Debug)]
pub struct Program {
    pub(crate) file: Text,
    pub(crate) domains: Vec<Domain>,
    pub(crate) variables: Vec<Variable>,
    pub(crate) inputs: Vec<InputFeature>,
    pub(crate) outputs: Vec<Feature>,
    pub(crate) labels: Vec<String>,
    pub(crate) relations: Vec<Relation>,
    pub(crate) warnings: Vec<Mistake>,
    /// Every meta-model and model that was read.
    pub files: Vec<PathBuf>,
}

/// A meta-model with its models.
#[derive(Debug)]
pub(crate) struct Domain {
    name: Option<String>,
    pub meta: Arc<MetaModel>,
    pub sources: Vec<folder::Source>,
}

#[derive(Debug)]
pub(crate) struct Variable {
    pub name: String,
    pub domain: usize,
    /// The first of a domain is the source, and the others are its follow-ups.
    pub position: usize,
}

#[derive(Debug)]
pub(crate) struct Feature {
    pub name: String,
    pub kind: Type,
    collection: Collection,
}

#[derive(Debug)]
pub(crate) struct InputFeature {
    pub declared: Feature,
    /// The type of the body.
    pub found: Type,
    pub domain: usize,
    pub context: usize,
    pub body: Arc<Expr>,
    pub reads: BTreeSet<String>,
}

#[derive(Debug)]
pub(crate) struct Relation {
    pub name: Word,
    pub precondition: Expr,
    pub postcondition: Expr,
    pub span: Span,
    pub executions: Vec<Vec<usize>>,
}

impl Program {
    /// A path that starts with `/` is looked for from each folder above the file, up to `root` if there is one.
    pub fn load(path: &Path, root: Option<&Path>) -> Result<Self, Vec<Problem>> {
        let text = Text::read(path).map_err(|problem| vec![problem])?;
        let parsed = file::parse(&text.text).map_err(|mistake| vec![text.locate(mistake)])?;
        let (domains, variables, inputs, outputs, relations, warnings, files) = Default::default();
        let mut program =
            Self { file: text, domains, variables, inputs, outputs, labels: parsed.labels, relations, warnings, files };
        parsed
            .metamodels
            .iter()
            .try_for_each(|line| program.add_domain(line, root))
            .map_err(|problem| vec![problem])?;

        let mut names = HashSet::new();
        let declared =
            parsed.features.iter().map(|line| &line.name).chain(parsed.relations.iter().map(|line| &line.name));
        let declared = parsed.metamodels.iter().flat_map(|line| &line.variables).chain(declared);
        let repeated = declared.filter(|name| !names.insert(&name.text));
        let mut mistakes: Vec<_> =
            repeated.map(|name| Mistake(name.span.start, format!("`{}` is declared twice", name.text))).collect();
        mistakes.extend(parsed.features.into_iter().filter_map(|line| program.add_feature(line).err()));
        mistakes.extend(parsed.relations.into_iter().filter_map(|line| program.add_relation(line).err()));
        if mistakes.is_empty() {
            Ok(program)
        } else {
            Err(mistakes.into_iter().take(100).map(|m| program.file.locate(m)).collect())
        }
    }

    pub fn has_relations(&self, wanted: &[String]) -> Result<(), String> {
        let names: Vec<_> = self.relations.iter().map(|relation| relation.name.text.as_str()).collect();
        let unknown = wanted.iter().find(|name| !names.contains(&name.as_str()));
        unknown.map_or(Ok(()), |name| Err(format!("there is no relation `{name}`{}", hint(name, names))))
    }

    pub(crate) fn folder(&self) -> &Path {
        self.file.path.parent().unwrap_or(Path::new(""))
    }

    fn find(&self, written: &Word, root: Option<&Path>) -> Result<PathBuf, Problem> {
        let path = written.text.replace('\\', "/");
        let path = path.strip_prefix("platform:/resource").unwrap_or(&path);
        let real = |path: &Path| Path::new(".").join(path).canonicalize().ok();
        let (here, root) = (real(self.folder()).unwrap_or_default(), root.and_then(real));
        // In an Eclipse workspace the first name is the project's, whose folder may since have been renamed.
        let candidates: Vec<_> = match path.strip_prefix('/') {
            Some(inner) => {
                let forms = [Some(inner), inner.split_once('/').map(|(_, rest)| rest)].into_iter().flatten();
                forms.flat_map(|form| here.ancestors().map(move |above| above.join(form))).collect()
            }
            None => vec![here.join(path)],
        };
        let found = candidates
            .iter()
            .filter_map(|path| real(path))
            .find(|path| root.as_ref().is_none_or(|root| path.starts_with(root)));
        let place = if root.is_some() { "the pack has no" } else { "cannot find" };
        let missing =
            format!("{place} `{}`; a path starts at this file's folder, or with `/` at one above it", written.text);
        found.ok_or_else(|| self.file.locate(Mistake(written.span.start, missing)))
    }

    fn add_domain(&mut self, line: &MetaModelLine, root: Option<&Path>) -> Result<(), Problem> {
        let path = self.find(&line.path, root)?;
        let meta = MetaModel::read(&Text::read(&path)?)?;
        self.files.push(path);
        let sources = match &line.models {
            Some(models) => folder::read(&self.find(models, root)?, &meta, &mut self.files)?,
            None => Vec::new(),
        };
        let (domain, mut names): (_, Vec<_>) =
            (self.domains.len(), line.variables.iter().map(|word| word.text.clone()).collect());
        if names.is_empty() {
            names = (1..=2).map(|number| format!("m{}", 2 * domain + number)).collect();
        }
        self.variables.extend(names.into_iter().enumerate().map(|(position, name)| Variable {
            name,
            domain,
            position,
        }));
        self.domains.push(Domain { name: line.name.as_ref().map(|name| name.text.clone()), meta, sources });
        Ok(())
    }

    fn add_feature(&mut self, line: FeatureLine) -> Result<(), Mistake> {
        let (name, at) = (&line.name.text, line.name.span.start);
        let declared = Feature { name: name.clone(), kind: line.kind.clone(), collection: line.collection };
        if line.is_output {
            if declared.is_numbered_id() {
                let why =
                    format!("`{name}` is declared as a number, but ids are often not; it is compared as a String");
                self.warnings.push(Mistake(at, why));
            }
            let unrun = line
                .java_class
                .map(|class| Mistake(class.span.start, format!("Java is not run; the processor must give `{name}`")));
            self.warnings.extend(unrun);
            self.outputs.push(declared);
            return line
                .body
                .map_or(Ok(()), |body| mistake(&body.span, "an output has no body: the processor gives it"));
        }
        // A feature with a mistake is still declared, so that its uses are not reported too.
        let body = Arc::new(Expr { node: Node::Literal(Value::Undefined), parts: Vec::new(), span: 0..0 });
        let mut input =
            InputFeature { declared, found: Type::Any, domain: 0, context: 0, body, reads: BTreeSet::new() };
        let defined = self.define(&mut input, line);
        self.inputs.push(input);
        defined
    }

    fn define(&mut self, input: &mut InputFeature, line: FeatureLine) -> Result<(), Mistake> {
        let (name, context) = (&line.name, line.context.as_ref());
        let has_context = |domain: &Domain| context.is_some_and(|class| domain.meta.class(&class.text).is_ok());
        input.domain = match &line.metamodel {
            Some(written) => {
                self.domains.iter().position(|domain| domain.name.as_ref() == Some(&written.text)).ok_or_else(|| {
                    let known = self.domains.iter().filter_map(|domain| domain.name.as_deref());
                    Mistake(
                        written.span.start,
                        format!("no meta-model is named `{}`{}", written.text, hint(&written.text, known)),
                    )
                })?
            }
            None => self.domains.iter().position(has_context).unwrap_or(0),
        };
        if let Some(class) = &line.java_class {
            return mistake(&class.span, "Java classes are not run; write this feature in OCL, after `=`");
        }
        let Domain { meta, sources, .. } = &self.domains[input.domain];
        let root = sources.first().map_or(0, |source| source.input.model.objects[0].class);
        let same_named =
            |class: usize| meta.classes[class].properties.iter().find(|its| its.name.eq_ignore_ascii_case(&name.text));
        input.context = match context {
            Some(class) => meta.class(&class.text).map_err(|why| Mistake(class.span.start, why))?,
            None if line.body.is_some() || same_named(root).is_some() => root,
            None => (0..meta.classes.len()).find(|class| same_named(*class).is_some()).unwrap_or(root),
        };
        let mut body = line.body.unwrap_or_else(|| {
            let property = same_named(input.context).map_or(&name.text, |property| &property.name);
            Expr { node: Node::Name(property.clone()), parts: Vec::new(), span: name.span.clone() }
        });
        let mut checker = Checker::for_body(self, input.domain, input.context);
        let found = checker.check(&mut body)?;
        let Checker { reads, mut warnings, .. } = checker;
        match (&line.kind, &found) {
            (Type::Int, Type::Enum(index)) => {
                let why = format!("is declared as a number, but reads the enumeration {}", meta.enums[*index].name);
                warnings
                    .push(Mistake(name.span.start, format!("`{}` {why}; its literals' numbers are used", name.text)));
            }
            (Type::Text, Type::Enum(_)) | (Type::Many(_), _) => {}
            (declared, _) if declared.meets(&found) && (declared, &found) != (&Type::Int, &Type::Real) => {}
            (declared, _) => {
                return mistake(&body.span, format!("`{}` is declared as {declared}, and this is {found}", name.text));
            }
        }
        self.warnings.append(&mut warnings);
        (input.found, input.body, input.reads) = (found, Arc::new(body), reads);
        Ok(())
    }

    fn add_relation(&mut self, line: RelationLine) -> Result<(), Mistake> {
        let RelationLine { name, mut precondition, mut postcondition, span } = line;
        let mut checker = Checker::for_relation(self);
        checker.expect(&mut precondition, &Type::Bool)?;
        if let Some(output) = precondition.walk().find(|part| matches!(part.node, Node::Output { .. })) {
            return mistake(&output.span, "outputs are not known before the run; use them after `implies`");
        }
        checker.expect(&mut postcondition, &Type::Bool)?;
        let Checker { executions, mut warnings, .. } = checker;
        if executions.is_empty() {
            return mistake(&postcondition.span, "this uses no output feature, so it would test nothing");
        }
        self.warnings.append(&mut warnings);
        self.relations.push(Relation { name, precondition, postcondition, span, executions });
        Ok(())
    }

    /// The value of a model, or of an input feature, where `model` gives each variable's model.
    pub(crate) fn input_value<'a>(&self, leaf: &Node, model: impl Fn(usize) -> &'a Model) -> Evaluated {
        match *leaf {
            Node::Input { feature, variable } => self.inputs[feature].value(model(variable)),
            Node::Model(variable) => Ok(Value::Text(model(variable).fingerprint().clone())),
            _ => Err(Fault::Undefined),
        }
    }

    /// The value of a part of a precondition.
    pub(crate) fn evaluate<'a>(&self, expr: &Expr, model: impl Fn(usize) -> &'a Model) -> Evaluated {
        Evaluator::new(World::Features(&|leaf| self.input_value(leaf, &model)), None).value(expr)
    }

    /// The input features that `expr` reads, each with its variable.
    pub(crate) fn features_in<'a>(&'a self, expr: &'a Expr) -> impl Iterator<Item = (&'a InputFeature, usize)> {
        expr.walk().filter_map(|part| match part.node {
            Node::Input { feature, variable } => Some((&self.inputs[feature], variable)),
            _ => None,
        })
    }
}

impl InputFeature {
    pub fn value(&self, model: &Model) -> Evaluated {
        let on = |object| Evaluator::new(World::Model(model), Some(object)).value(&self.body);
        let value = match model.instances(self.context).collect::<Vec<_>>()[..] {
            [] => Value::Undefined,
            [object] => on(object)?,
            ref all if matches!(self.declared.kind, Type::Many(_)) => {
                let each = all.iter().map(|object| on(*object)).collect::<Result<Vec<_>, _>>()?;
                Value::many(Collection::Sequence, each.iter().flat_map(Value::items).cloned())
            }
            ref all => {
                let (name, class) = (&self.declared.name, &model.meta.classes[self.context].name);
                let why = format!(
                    "`{name}` has one value, but the model has {} {class} objects; define it on the root",
                    all.len()
                );
                return Err(Fault::Invalid(why));
            }
        };
        match (&self.declared.kind, value) {
            (_, Value::Undefined) => Err(Fault::Undefined),
            (Type::Many(_), value) => Ok(Value::many(self.declared.collection, value.items().to_vec())),
            (Type::Text, Value::Literal(name, _)) => Ok(Value::Text(name)),
            (_, value) => Ok(value),
        }
    }
}

impl Feature {
    /// Gotten's programs declare ids as `Long`, whatever the platform's ids are.
    fn is_numbered_id(&self) -> bool {
        self.kind == Type::Int && (self.name.ends_with("Id") || self.name.ends_with("ID"))
    }

    /// What a processor gave, as the declared type. A recording gives everything as text.
    pub fn accept(&self, given: &serde_json::Value) -> Result<Value, String> {
        let kind = if self.is_numbered_id() { &Type::Text } else { &self.kind };
        let value = match (kind, Value::from_json(given)) {
            (Type::Text, value @ Value::Text(_)) | (Type::Bool, value @ Value::Bool(_)) => Some(value),
            (Type::Int | Type::Real, value @ (Value::Int(_) | Value::Real(_))) => Some(value),
            (Type::Many(_), Value::Many(_, items)) => Some(Value::many(self.collection, items.to_vec())),
            (Type::Text, value @ (Value::Int(_) | Value::Real(_) | Value::Bool(_))) => {
                Some(Value::Text(value.to_string().into()))
            }
            (Type::Int | Type::Real, Value::Text(text)) => Value::parse_number(text.trim()),
            (Type::Bool, Value::Text(text)) => text.trim().to_lowercase().parse().ok().map(Value::Bool),
            (Type::Many(_), Value::Text(text))
                if let Ok(list @ serde_json::Value::Array(_)) = serde_json::from_str(&text) =>
            {
                return self.accept(&list);
            }
            _ => None,
        };
        value.ok_or_else(|| format!("the output `{}` must be {kind}, and is {:.200}", self.name, given.to_string()))
    }
}

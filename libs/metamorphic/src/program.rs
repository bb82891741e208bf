//! A `.gotten` file, checked, with its meta-models and models.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::evaluate::{Evaluated, Evaluator, Fault, World};
use crate::feature::{Feature, InputFeature};
use crate::language::check::Checker;
use crate::language::file::{self, MetaModelLine, RelationLine};
use crate::language::tree::{Expr, Node, Word};
use crate::model::ecore::MetaModel;
use crate::model::{Model, folder};
use crate::problem::{Mistake, Problem, Span, Text, hint, mistake};
use crate::value::{Type, Value};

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
    pub name: Option<String>,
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
        self.refuse_self_comparison(&postcondition)?;
        self.refuse_unknown_literals(&precondition).and(self.refuse_unknown_literals(&postcondition))?;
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

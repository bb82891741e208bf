//! Parses a `.gotten` file into its declarations.

use super::tokens::{Kind, Tokens};
use super::tree::{Expr, Node, Operator, Word};
use crate::problem::{Mistake, Span, hint, mistake};
use crate::value::{Collection, Type};

#[derive(Default)]
pub(crate) struct File {
    pub metamodels: Vec<MetaModelLine>,
    pub features: Vec<FeatureLine>,
    pub labels: Vec<String>,
    pub relations: Vec<RelationLine>,
}

pub(crate) struct MetaModelLine {
    pub name: Option<Word>,
    pub path: Word,
    pub variables: Vec<Word>,
    pub models: Option<Word>,
}

pub(crate) struct FeatureLine {
    pub name: Word,
    pub is_output: bool,
    pub metamodel: Option<Word>,
    pub context: Option<Word>,
    pub kind: Type,
    pub collection: Collection,
    pub body: Option<Expr>,
    pub java_class: Option<Word>,
}

pub(crate) struct RelationLine {
    pub name: Word,
    pub precondition: Expr,
    pub postcondition: Expr,
    /// What is between its brackets.
    pub span: Span,
}

pub(crate) fn parse(text: &str) -> Result<File, Mistake> {
    let (mut tokens, mut file) = (Tokens::new(text)?, File::default());
    while file.metamodels.is_empty() || tokens.peek(0) == "metamodel" {
        file.metamodels.push(metamodel(&mut tokens)?);
    }
    while !tokens.take("MetamorphicRelations") {
        if tokens.take("Processor") {
            file.labels.extend(features(&mut tokens, None, true)?.into_iter().map(|label| label.name.text));
            continue;
        }
        let section = "`Features`, `Processor` or `MetamorphicRelations`";
        if !(0..3).any(|ahead| tokens.peek(ahead) == "Features") {
            return tokens.expected(section);
        }
        let is_named = !matches!(tokens.peek(0), "input" | "output" | "Features");
        let metamodel = is_named.then(|| tokens.word(section)).transpose()?;
        let is_output = !tokens.take("input") && tokens.take("output");
        tokens.expect("Features")?;
        file.features.extend(features(&mut tokens, metamodel, is_output)?);
    }
    tokens.expect("{")?;
    while file.relations.is_empty() || !tokens.take("}") {
        file.relations.push(relation(&mut tokens, file.relations.len() + 1)?);
    }
    if *tokens.kind() == Kind::End { Ok(file) } else { tokens.expected("the end of the file") }
}

fn metamodel(tokens: &mut Tokens<'_>) -> Result<MetaModelLine, Mistake> {
    tokens.expect("metamodel")?;
    let name = tokens.word("a name").ok();
    let path = tokens.path("the path of an .ecore file, in quotes")?;
    let mut variables = Vec::new();
    while tokens.take(if variables.is_empty() { "with" } else { "," }) {
        variables.push(tokens.word("a name for a model")?);
    }
    let models = tokens.take("models").then(|| tokens.path("the path of a folder, in quotes")).transpose()?;
    Ok(MetaModelLine { name, path, variables, models })
}

fn features(tokens: &mut Tokens<'_>, metamodel: Option<Word>, is_output: bool) -> Result<Vec<FeatureLine>, Mistake> {
    tokens.expect("{")?;
    let mut features = Vec::new();
    while !tokens.take("}") {
        let context = tokens.take("context").then(|| tokens.word("a class")).transpose()?;
        if context.is_some() {
            tokens.expect("def")?;
            tokens.expect(":")?;
        }
        let name = tokens.word("a feature's name, or `}`")?;
        tokens.expect(":")?;
        let written = tokens.word("a type")?;
        let kind = match written.text.as_str() {
            "Boolean" => Type::Bool,
            "Int" | "Integer" | "Long" => Type::Int,
            "Double" | "Real" => Type::Real,
            "String" => Type::Text,
            "Set" | "List" => Type::Any.many(),
            other => {
                let known = ["Boolean", "Int", "Long", "Double", "String", "Set", "List"];
                return mistake(&written.span, format!("there is no type `{other}`{}", hint(other, known)));
            }
        };
        let collection = if written.text == "Set" { Collection::Set } else { Collection::Sequence };
        let body = tokens.take("=").then(|| tokens.expression()).transpose()?;
        let java_class = tokens.take(":=").then(|| tokens.path("a class's name, in quotes")).transpose()?;
        let _is_optional = tokens.take(";") || tokens.take(",");
        let metamodel = metamodel.clone();
        features.push(FeatureLine { name, is_output, metamodel, context, kind, collection, body, java_class });
    }
    Ok(features)
}

fn relation(tokens: &mut Tokens<'_>, number: usize) -> Result<RelationLine, Mistake> {
    let mut name = Word { text: format!("MR{number}"), span: tokens.span() };
    if tokens.peek(0) != "[" {
        name = tokens.word("a relation, as in `MR1 = [ ... implies ... ]`")?;
        tokens.expect("=")?;
    }
    tokens.expect("[")?;
    let start = tokens.span().start;
    let first = tokens.precondition()?;
    let [precondition, postcondition] = if tokens.take("implies") || tokens.take("=>") {
        [first, tokens.expression()?]
    } else if let (Node::Binary(Operator::Implies), Ok(both)) = (first.node, first.parts.try_into()) {
        both
    } else {
        return tokens.expected("`implies`");
    };
    let span = tokens.since(start);
    tokens.expect("]")?;
    let _is_optional = tokens.take(";") || tokens.take(",");
    Ok(RelationLine { name, precondition, postcondition, span })
}

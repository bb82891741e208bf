//! Gives each expression its type, and each name its meaning.

use std::collections::BTreeSet;

use super::tree::{Expr, Node, Operator, Word};
use crate::feature::InputFeature;
use crate::model::ecore::MetaModel;
use crate::problem::{Mistake, Span, hint, mistake};
use crate::program::Program;
use crate::value::{Type, Value};

pub(super) type Typed = Result<Type, Mistake>;

pub(crate) struct Checker<'a> {
    program: &'a Program,
    /// The meta-model of an OCL body. A relation has none.
    domain: Option<usize>,
    /// As the evaluator's stack will be. Properties are looked for in those without a name.
    pub(super) locals: Vec<(Option<String>, Type)>,
    /// The names of the properties that are read.
    pub reads: BTreeSet<String>,
    /// For each way in which the processor is run, one variable of each meta-model.
    pub executions: Vec<Vec<usize>>,
    pub warnings: Vec<Mistake>,
}

impl<'a> Checker<'a> {
    pub fn for_relation(program: &'a Program) -> Self {
        let (locals, reads, executions, warnings) = Default::default();
        Self { program, domain: None, locals, reads, executions, warnings }
    }

    pub fn for_body(program: &'a Program, domain: usize, context: usize) -> Self {
        Self { domain: Some(domain), locals: vec![(None, Type::Class(context))], ..Self::for_relation(program) }
    }

    pub fn expect(&mut self, expr: &mut Expr, wanted: &Type) -> Typed {
        let found = self.check(expr)?;
        if found.meets(wanted) {
            Ok(found)
        } else {
            mistake(&expr.span, format!("this is {found}, where {wanted} is needed"))
        }
    }

    pub fn check(&mut self, expr: &mut Expr) -> Typed {
        let parts = &mut expr.parts;
        match expr.node.clone() {
            Node::Literal(value) => Ok(match value {
                Value::Bool(_) => Type::Bool,
                Value::Int(_) => Type::Int,
                Value::Real(_) => Type::Real,
                Value::Text(_) => Type::Text,
                _ => Type::Any,
            }),
            Node::Collection(_) => {
                Ok(parts.iter_mut().try_fold(Type::Any, |kind, part| self.expect(part, &kind))?.many())
            }
            Node::Not => self.expect(&mut parts[0], &Type::Bool),
            Node::Minus => self.expect(&mut parts[0], &Type::Real),
            Node::Negation => match self.check(&mut parts[0])? {
                kind if kind == Type::Bool || kind.is_number() => Ok(kind),
                kind => mistake(&expr.span, format!("`~` negates a Boolean or a number, and this is {kind}")),
            },
            Node::Binary(operator) => self.binary(operator, expr),
            Node::If => {
                self.expect(&mut parts[0], &Type::Bool)?;
                let first = self.check(&mut parts[1])?;
                let second = self.expect(&mut parts[2], &first)?;
                Ok(if second == Type::Real || first == Type::Any { second } else { first })
            }
            Node::Let(variable) => {
                let kind = self.check(&mut parts[0])?;
                self.within(Some(variable), kind, &mut parts[1])
            }
            Node::Property(name) => {
                let receiver = self.check(&mut parts[0])?;
                self.property(expr, &receiver, &name)
            }
            Node::Method { name, variable, is_arrow } => self.method(expr, &name, variable, is_arrow),
            Node::Name(name) => self.name(expr, &name),
            Node::Call(name) if self.domain.is_none() => self.feature_call(expr, &name),
            // An operation on the innermost object, as in `select(oclIsTypeOf(Rack))`.
            Node::Call(text) => {
                let local = self.locals.iter().rposition(|(name, _)| name.is_none()).unwrap_or(0);
                parts.insert(0, Expr { node: Node::Local(local), parts: Vec::new(), span: expr.span.clone() });
                expr.node =
                    Node::Method { name: Word { text, span: expr.span.clone() }, variable: None, is_arrow: false };
                self.check(expr)
            }
            Node::Local(local) => Ok(self.locals[local].1.clone()),
            _ => unreachable!("an expression is checked once"),
        }
    }

    pub(super) fn within(&mut self, variable: Option<String>, kind: Type, body: &mut Expr) -> Typed {
        self.locals.push((variable, kind));
        let checked = self.check(body);
        self.locals.pop();
        checked
    }

    pub(super) fn meta(&self, span: &Span) -> Result<&'a MetaModel, Mistake> {
        match self.domain {
            Some(domain) => Ok(&self.program.domains[domain].meta),
            None => mistake(span, "a relation cannot look into a model; define an input feature for this"),
        }
    }

    fn binary(&mut self, operator: Operator, expr: &mut Expr) -> Typed {
        use Operator::*;
        let left = self.check(&mut expr.parts[0])?;
        let right = self.check(&mut expr.parts[1])?;
        let both = |kind: &Type| left.meets(kind) && right.meets(kind);
        let (is_numeric, is_whole) = (both(&Type::Real), left != Type::Real && right != Type::Real);
        Ok(match operator {
            Implies | Or | Xor | And if both(&Type::Bool) => Type::Bool,
            Equal | Unequal if left.meets(&right) => Type::Bool,
            Less | AtMost | Greater | AtLeast if is_numeric || both(&Type::Text) => Type::Bool,
            Add | Subtract | Multiply | Quotient | Remainder if is_numeric && is_whole => Type::Int,
            Add | Subtract | Multiply | Divide | Remainder if is_numeric => Type::Real,
            Add if both(&Type::Text) => Type::Text,
            Subtract if both(&Type::Any.many()) && left.meets(&right) => left,
            _ => return mistake(&expr.span, format!("this operator cannot join {left} and {right}")),
        })
    }

    /// `expr` has the receiver as its one part.
    fn property(&mut self, expr: &mut Expr, receiver: &Type, name: &Word) -> Typed {
        let meta = self.meta(&name.span)?;
        let class = match receiver {
            Type::Class(class) => *class,
            Type::Many(element) if matches!(**element, Type::Class(_)) => {
                let found = self.property(expr, element, name)?;
                return Ok(if matches!(found, Type::Many(_)) { found } else { found.many() });
            }
            other => return mistake(&name.span, format!("{other} has no property `{}`", name.text)),
        };
        if let Some(slot) = meta.classes[class].slot(&name.text) {
            let property = &meta.classes[class].properties[slot];
            self.reads.insert(name.text.clone());
            expr.node = Node::Property(name.clone());
            return Ok(if property.many.is_some() { property.kind.clone().many() } else { property.kind.clone() });
        }
        let fits = |input: &&InputFeature| {
            input.declared.name == name.text
                && Some(input.domain) == self.domain
                && meta.is_kind_of(class, input.context)
        };
        let Some(earlier) = self.program.inputs.iter().find(fits) else {
            return mistake(&name.span, meta.classes[class].lacks(&name.text));
        };
        self.reads.extend(earlier.reads.iter().cloned());
        expr.node = Node::Definition(earlier.body.clone());
        Ok(earlier.found.clone())
    }

    fn name(&mut self, expr: &mut Expr, name: &str) -> Typed {
        let named = self.locals.iter().rposition(|(local, _)| local.as_deref() == Some(name));
        if let Some(local) = named.or((name == "self" && self.domain.is_some()).then_some(0)) {
            expr.node = Node::Local(local);
            return self.check(expr);
        }
        if let [.., enumeration, literal] = name.split("::").collect::<Vec<_>>()[..] {
            for meta in self.program.domains.iter().map(|domain| &domain.meta) {
                if let Some(kind) = meta.enums.iter().position(|known| known.name == enumeration).map(Type::Enum) {
                    expr.node = Node::Literal(meta.parse(&kind, literal).map_err(|why| Mistake(expr.span.start, why))?);
                    return Ok(kind);
                }
            }
            return mistake(&expr.span, format!("there is no enumeration `{enumeration}`"));
        }
        if self.domain.is_none() {
            let variable = self.variable(expr)?;
            expr.node = Node::Model(variable);
            return Ok(Type::Model(self.program.variables[variable].domain));
        }
        let (word, mut innermost) = (Word { text: name.into(), span: expr.span.clone() }, None);
        for (local, (_, kind)) in self.locals.clone().iter().enumerate().rev().filter(|(_, (name, _))| name.is_none()) {
            expr.parts = vec![Expr { node: Node::Local(local), parts: Vec::new(), span: expr.span.clone() }];
            match self.property(expr, kind, &word) {
                Err(mistake) => _ = innermost.get_or_insert(mistake),
                found => return found,
            }
        }
        Err(innermost.expect("`self` is always there"))
    }

    fn variable(&self, expr: &Expr) -> Result<usize, Mistake> {
        let mut names = self.program.variables.iter().map(|variable| variable.name.as_str());
        let Node::Name(name) = &expr.node else { return mistake(&expr.span, "write a model's name here, such as m1") };
        let unknown = format!("no model is named `{name}`{}", hint(name, names.clone()));
        names.position(|known| known == name).ok_or(Mistake(expr.span.start, unknown))
    }

    fn feature_call(&mut self, expr: &mut Expr, name: &str) -> Typed {
        let Program { inputs, outputs, variables, domains, .. } = self.program;
        let given = expr.parts.drain(..).map(|part| self.variable(&part)).collect::<Result<Vec<_>, _>>()?;
        let of_domain = |domain: usize| given.iter().copied().find(|variable| variables[*variable].domain == domain);
        if given.is_empty() || given.len() != (0..domains.len()).filter_map(of_domain).count() {
            return mistake(&expr.span, format!("`{name}` takes a model, or one of each meta-model, as in {name}(m1)"));
        }
        if let Some(feature) = inputs.iter().position(|input| input.declared.name == name) {
            let wrong = || Mistake(expr.span.start, format!("`{name}` is a feature of another meta-model's models"));
            expr.node = Node::Input { feature, variable: of_domain(inputs[feature].domain).ok_or_else(wrong)? };
            return Ok(inputs[feature].declared.kind.clone());
        }
        let Some(feature) = outputs.iter().position(|output| output.name == name) else {
            let known = inputs.iter().map(|input| &input.declared).chain(outputs).map(|feature| feature.name.as_str());
            return mistake(&expr.span, format!("there is no feature `{name}`{}", hint(name, known)));
        };
        // `Time(m2)` runs m2 with the second model of each other meta-model.
        let position = variables[given[0]].position;
        let alongside =
            |domain: usize| variables.iter().rposition(|other| other.domain == domain && other.position <= position);
        let execution: Vec<_> =
            (0..domains.len()).filter_map(|domain| of_domain(domain).or(alongside(domain))).collect();
        if !self.executions.contains(&execution) {
            self.executions.push(execution.clone());
        }
        let execution = self.executions.iter().position(|known| *known == execution).unwrap_or_default();
        expr.node = Node::Output { feature, execution };
        Ok(outputs[feature].kind.clone())
    }
}

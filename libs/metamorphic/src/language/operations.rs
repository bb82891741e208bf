//! The types of operations, such as `size()` and `->select(...)`.

use super::check::{Checker, Typed};
use super::tree::{Expr, Node, Word};
use crate::problem::{Mistake, hint, mistake};
use crate::value::Type;

const ITERATORS: [&str; 10] =
    ["any", "collect", "collectNested", "exists", "forAll", "isUnique", "one", "reject", "select", "sortedBy"];

/// A type in a signature.
#[derive(Clone, Copy)]
enum Shape {
    Bool,
    Int,
    Number,
    Text,
    Receiver,
    Element,
    /// An element, or as Gotten's programs have it, a collection of them.
    Elements,
    Flat,
    Anything,
}

/// Names that share a signature, their parameters, and their result.
type Signatures = &'static [(&'static [&'static str], &'static [Shape], Shape)];

const ON_COLLECTIONS: Signatures = {
    use Shape::*;
    &[
        (&["size"], &[], Int),
        (&["isEmpty", "notEmpty"], &[], Bool),
        (&["first", "last", "sum", "max", "min"], &[], Element),
        (&["asBag", "asOrderedSet", "asSequence", "asSet", "distinct", "reverse", "shuffle"], &[], Receiver),
        (&["flatten"], &[], Flat),
        (&["count", "indexOf"], &[Element], Int),
        (&["includes", "excludes"], &[Elements], Bool),
        (&["includesAll", "excludesAll", "equals", "distinct"], &[Receiver], Bool),
        (&["including", "excluding", "add", "remove"], &[Elements], Receiver),
        (&["includingAll", "excludingAll", "addAll", "removeAll", "union", "intersection"], &[Receiver], Receiver),
        (&["get", "at"], &[Int], Element),
        (&["subList"], &[Int, Int], Receiver),
        (&["replace", "replaceAll"], &[Element, Element], Receiver),
        (&["product"], &[Anything], Anything),
    ]
};

const ON_TEXT: Signatures = {
    use Shape::*;
    &[
        (&["size"], &[], Int),
        (&["toUpper", "toUpperCase", "toLower", "toLowerCase", "trim"], &[], Text),
        (&["concat"], &[Text], Text),
        (&["contains", "startsWith", "endsWith"], &[Text], Bool),
    ]
};

const ON_NUMBERS: Signatures = {
    use Shape::*;
    &[(&["abs"], &[], Receiver), (&["floor", "round"], &[], Int), (&["max", "min"], &[Number], Receiver)]
};

impl Checker<'_> {
    pub(super) fn method(&mut self, expr: &mut Expr, name: &Word, variable: Option<String>, is_arrow: bool) -> Typed {
        let (receiver, operation) = (self.check(&mut expr.parts[0])?, name.text.as_str());
        let element = if let Type::Many(element) = &receiver { (**element).clone() } else { receiver.clone() };
        let receiver = if is_arrow { element.clone().many() } else { receiver };
        match (operation, expr.parts.len() - 1) {
            ("oclIsUndefined" | "oclIsInvalid", 0) => return Ok(Type::Bool),
            ("oclIsTypeOf" | "oclIsKindOf" | "oclAsType", 1) => return self.type_operation(expr, operation, &receiver),
            (_, 1) if ITERATORS.contains(&operation) => return self.iterator(expr, operation, variable, element),
            _ if variable.is_some() => {
                return mistake(&name.span, format!("`{operation}` is not an iterator{}", hint(operation, ITERATORS)));
            }
            _ => {}
        }
        let tables: &[Signatures] = match receiver {
            Type::Many(_) => &[ON_COLLECTIONS],
            Type::Text => &[ON_TEXT],
            Type::Int | Type::Real => &[ON_NUMBERS],
            Type::Any => &[ON_TEXT, ON_NUMBERS],
            _ => &[],
        };
        let signatures = tables.iter().copied().flatten();
        let named = signatures.clone().filter(|(names, ..)| names.contains(&operation));
        let Some((_, parameters, result)) =
            named.clone().find(|(_, parameters, _)| parameters.len() + 1 == expr.parts.len())
        else {
            let known = signatures.flat_map(|(names, ..)| names.iter().copied()).chain(ITERATORS);
            return match named.clone().next() {
                Some((_, parameters, _)) => {
                    mistake(&name.span, format!("`{operation}` takes {} argument(s)", parameters.len()))
                }
                None => {
                    mistake(&name.span, format!("{receiver} has no operation `{operation}`{}", hint(operation, known)))
                }
            };
        };
        let concrete = |shape: Shape| match shape {
            Shape::Bool => Type::Bool,
            Shape::Int => Type::Int,
            Shape::Number => Type::Real,
            Shape::Text => Type::Text,
            Shape::Receiver => receiver.clone(),
            Shape::Element | Shape::Elements => element.clone(),
            Shape::Flat => innermost(&element).clone().many(),
            Shape::Anything => Type::Any.many(),
        };
        for (shape, argument) in parameters.iter().zip(&mut expr.parts[1..]) {
            let (found, wanted) = (self.check(argument)?, concrete(*shape));
            if matches!((shape, &found), (Shape::Elements, Type::Many(_)))
                && !matches!(element, Type::Many(_))
                && found.meets(&receiver)
            {
                let all = format!("{operation}All");
                let meaning = match operation {
                    "includes" => "is a superset of",
                    "excludes" => "has nothing in common with",
                    _ => "each element of",
                };
                let note = format!("`{operation}` is given a collection, so it is read as `{all}` ({meaning})");
                self.warnings.push(Mistake(name.span.start, note));
                expr.node =
                    Node::Method { name: Word { text: all, span: name.span.clone() }, variable: None, is_arrow };
            } else if !found.meets(&wanted) {
                return mistake(&argument.span, format!("`{operation}` needs {wanted} here, and this is {found}"));
            }
        }
        if operation == "sum" && !element.is_number() {
            return mistake(&name.span, format!("`sum` adds numbers, and each of these is {element}"));
        }
        if let Node::Method { is_arrow, .. } = &mut expr.node {
            *is_arrow = matches!(receiver, Type::Many(_));
        }
        Ok(concrete(*result))
    }

    fn type_operation(&mut self, expr: &mut Expr, operation: &str, receiver: &Type) -> Typed {
        let (meta, argument) = (self.meta(&expr.span)?, expr.parts.remove(1));
        let (Node::Name(name), Type::Class(_)) = (&argument.node, receiver) else {
            return mistake(&argument.span, format!("`{operation}` applies to one object, and takes a class's name"));
        };
        let class =
            meta.class(name.rsplit("::").next().unwrap_or(name)).map_err(|why| Mistake(argument.span.start, why))?;
        let (node, kind) = match operation {
            "oclAsType" => (Node::Cast(class), Type::Class(class)),
            _ => (Node::TypeTest { class, is_exact: operation == "oclIsTypeOf" }, Type::Bool),
        };
        expr.node = node;
        Ok(kind)
    }

    fn iterator(&mut self, expr: &mut Expr, operation: &str, variable: Option<String>, element: Type) -> Typed {
        let body = self.within(variable, element.clone(), &mut expr.parts[1])?;
        expr.node = Node::Iterator(operation.into());
        Ok(match operation {
            "collect" => innermost(&body).clone().many(),
            "collectNested" => body.many(),
            "isUnique" => Type::Bool,
            "sortedBy" => element.many(),
            _ if !body.meets(&Type::Bool) => {
                return mistake(&expr.parts[1].span, format!("`{operation}` needs a condition, and this is {body}"));
            }
            "any" => element,
            "select" | "reject" => element.many(),
            _ => Type::Bool,
        })
    }
}

fn innermost(kind: &Type) -> &Type {
    if let Type::Many(element) = kind { innermost(element) } else { kind }
}

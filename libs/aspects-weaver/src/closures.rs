//! Tells a returned closure its signature. It has that from `-> impl Fn(..)`, which a wrapped body no longer sees.

use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Block, Expr, Item, ReturnType, Stmt, Type, TypeParamBound};

use crate::edits::Edits;
use crate::functions::Function;
use crate::source::bytes;
use crate::tables::RUNTIME as RT;

pub fn restore_signatures(function: &Function<'_>, edits: &mut Edits) {
    if let ReturnType::Type(_, result) = &function.signature.output {
        let mut results = Results { result, edits };
        results.tail(function.body, result);
        results.visit_block(function.body);
    }
}

struct Results<'a> {
    result: &'a Type,
    edits: &'a mut Edits,
}

impl Results<'_> {
    fn tail(&mut self, block: &Block, expected: &Type) {
        if let Some(Stmt::Expr(tail, None)) = block.stmts.last() {
            self.value(tail, expected);
        }
    }

    fn value(&mut self, value: &Expr, expected: &Type) {
        match (value, expected) {
            (_, Type::Paren(inner)) => self.value(value, &inner.elem),
            (Expr::Paren(inner), _) => self.value(&inner.expr, expected),
            (Expr::Block(inner), _) => self.tail(&inner.block, expected),
            (Expr::Unsafe(inner), _) => self.tail(&inner.block, expected),
            (Expr::Match(choice), _) => choice.arms.iter().for_each(|arm| self.value(&arm.body, expected)),
            (Expr::If(choice), _) => {
                self.tail(&choice.then_branch, expected);
                choice.else_branch.iter().for_each(|(_, other)| self.value(other, expected));
            }
            (Expr::Tuple(values), Type::Tuple(types)) => {
                values.elems.iter().zip(&types.elems).for_each(|(value, expected)| self.value(value, expected));
            }
            (Expr::Closure(_), Type::ImplTrait(opaque)) => {
                let Some(bound) = opaque.bounds.iter().find(|bound| is_callable(bound)) else { return };
                let bound = bound.to_token_stream();
                let before =
                    format!("{{ let mut __closure = {RT}::None; let _: &dyn {bound} = {RT}::keep(&mut __closure, ");
                self.edits.wrap(bytes(value), before, &format!("); {RT}::Option::unwrap(__closure) }}"));
            }
            _ => {}
        }
    }
}

fn is_callable(bound: &TypeParamBound) -> bool {
    let TypeParamBound::Trait(bound) = bound else { return false };
    bound.path.segments.last().is_some_and(|last| ["Fn", "FnMut", "FnOnce"].iter().any(|name| last.ident == name))
}

impl Visit<'_> for Results<'_> {
    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            Expr::Closure(_) | Expr::Async(_) => return,
            Expr::Return(exit) => exit.expr.iter().for_each(|value| self.value(value, self.result)),
            _ => {}
        }
        visit::visit_expr(self, expression);
    }

    fn visit_item(&mut self, _: &Item) {}
}

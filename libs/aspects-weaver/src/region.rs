//! The testing pointcut: the part of a function from one call to another.
//!
//! A region is a variable of its function. It opens before a `from` call and closes after a `to` call; a path that
//! misses `to` closes it by dropping it, at the end of the loop's turn or of the function.

use std::ops::Range;

use syn::visit::{self, Visit};
use syn::{Block, Expr};

use crate::aspects::Region;
use crate::functions::{Function, statements};
use crate::pattern::{Name, Pattern, segments, word};
use crate::source::bytes;

pub struct Call<'a> {
    pub names: Vec<Name>,
    /// With its `.await`.
    expression: &'a Expr,
    /// What it is inside, outermost first.
    around: Vec<Around<'a>>,
}

#[derive(Clone, Copy)]
enum Around<'a> {
    Loop(&'a Block),
    /// A block, and the position of the call's statement in it.
    Statement(&'a Block, usize),
}

/// Where a region's code goes in one function.
pub struct Bounds {
    pub from: Vec<Range<usize>>,
    pub to: Vec<Range<usize>>,
    /// The bodies of the loops that hold both ends.
    pub turns: Vec<Range<usize>>,
    /// The code from which no `to` can be reached any more.
    pub beyond: Vec<Range<usize>>,
}

/// In the order in which they run. Closures, async blocks and macros have their own order, and are left out.
pub fn calls<'a>(function: &Function<'a>) -> Vec<Call<'a>> {
    let mut finder = Finder { owner: function.owner.clone(), around: Vec::new(), calls: Vec::new() };
    finder.visit_block(function.body);
    finder.calls
}

impl Region {
    pub fn bounds(&self, calls: &[Call<'_>]) -> Option<Bounds> {
        let span = self.span(calls.iter().collect())?;
        let is_turn = |body: &Block| {
            let inside = |call: &&Call| call.loops().any(|other| std::ptr::eq(other, body));
            self.span(calls.iter().filter(inside).collect()).is_some()
        };
        let (from, to): (Vec<_>, Vec<_>) = span
            .into_iter()
            .filter(|call| call.is_any(&self.from) || call.is_any(&self.to))
            .partition(|call| call.is_any(&self.from));
        let mut turns: Vec<_> = from.iter().flat_map(|call| call.loops()).filter(|body| is_turn(body)).collect();
        turns.sort_by_key(|body| end(body));
        turns.dedup_by_key(|body| end(body));
        // In any other loop, the next turn may still reach `to`.
        let around =
            to.last()?.around.iter().take_while(|around| !matches!(around, Around::Loop(body) if !is_turn(body)));
        let beyond = around.filter_map(|around| match around {
            Around::Statement(block, at) => block.stmts.get(at + 1).map(|next| bytes(next).start..end(block)),
            Around::Loop(_) => None,
        });
        Some(Bounds {
            from: from.iter().map(|call| bytes(call.expression)).collect(),
            to: to.iter().map(|call| bytes(call.expression)).collect(),
            turns: turns.into_iter().map(|body| statements(body).start..end(body)).collect(),
            beyond: beyond.collect(),
        })
    }

    /// The calls from the first `from` to the last `to`.
    fn span<'c, 'a>(&self, calls: Vec<&'c Call<'a>>) -> Option<Vec<&'c Call<'a>>> {
        let first = calls.iter().position(|call| call.is_any(&self.from))?;
        let last = calls.iter().rposition(|call| call.is_any(&self.to) && !call.is_any(&self.from))?;
        (first < last).then(|| calls[first..=last].to_vec())
    }
}

fn end(block: &Block) -> usize {
    block.brace_token.span.close().byte_range().end
}

impl<'a> Call<'a> {
    fn is_any(&self, patterns: &[Pattern]) -> bool {
        patterns.iter().any(|pattern| pattern.matches(&self.names))
    }

    fn loops(&self) -> impl Iterator<Item = &'a Block> {
        self.around.iter().filter_map(|around| if let Around::Loop(body) = around { Some(*body) } else { None })
    }
}

/// A call as it is written: `self.camera.focus()` is `self`, `camera`, `focus`. Types are the compiler's to know.
fn written_name(expression: &Expr) -> Name {
    let (outer, last) = match expression {
        Expr::Path(path) => return segments(&path.path),
        Expr::Call(call) => (&call.func, None),
        Expr::MethodCall(call) => (&call.receiver, Some(word(&call.method))),
        Expr::Field(syn::ExprField { base, member: syn::Member::Named(field), .. }) => (base, Some(word(field))),
        Expr::Try(tried) => (&tried.expr, None),
        Expr::Await(awaited) => (&awaited.base, None),
        _ => return Name::new(),
    };
    written_name(outer).into_iter().chain(last).collect()
}

struct Finder<'a> {
    owner: Option<String>,
    around: Vec<Around<'a>>,
    calls: Vec<Call<'a>>,
}

impl<'a> Finder<'a> {
    fn repeat(&mut self, body: &'a Block) {
        self.around.push(Around::Loop(body));
        self.visit_block(body);
        self.around.pop();
    }

    fn call(&mut self, call: &'a Expr, expression: &'a Expr) {
        visit::visit_expr(self, call);
        let mut names = vec![written_name(call)];
        if let (Some(owner), [first, rest @ ..]) = (&self.owner, &names[0][..])
            && first.eq_ignore_ascii_case("self")
        {
            names.push([std::slice::from_ref(owner), rest].concat());
        }
        self.calls.push(Call { names, expression, around: self.around.clone() });
    }
}

impl<'a> Visit<'a> for Finder<'a> {
    fn visit_block(&mut self, block: &'a Block) {
        for (at, statement) in block.stmts.iter().enumerate() {
            self.around.push(Around::Statement(block, at));
            self.visit_stmt(statement);
            self.around.pop();
        }
    }

    fn visit_item(&mut self, _: &'a syn::Item) {}

    fn visit_expr(&mut self, expression: &'a Expr) {
        let is_call = |expression: &Expr| matches!(expression, Expr::Call(_) | Expr::MethodCall(_));
        match expression {
            Expr::Closure(_) | Expr::Async(_) | Expr::Const(_) => {}
            Expr::Await(awaited) if is_call(&awaited.base) => self.call(&awaited.base, expression),
            call if is_call(call) => self.call(call, call),
            Expr::Loop(repeated) => self.repeat(&repeated.body),
            Expr::While(repeated) => {
                self.visit_expr(&repeated.cond);
                self.repeat(&repeated.body);
            }
            Expr::ForLoop(repeated) => {
                self.visit_expr(&repeated.expr);
                self.repeat(&repeated.body);
            }
            _ => visit::visit_expr(self, expression),
        }
    }
}

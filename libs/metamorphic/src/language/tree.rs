//! Expressions. The parser writes names, and the checker replaces them with what they mean.

use std::sync::Arc;

use crate::problem::Span;
use crate::value::{Collection, Value};

#[derive(Clone, Debug)]
pub(crate) struct Expr {
    pub node: Node,
    /// The operands, the arguments, or the receiver followed by the arguments.
    pub parts: Vec<Expr>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub(crate) enum Node {
    Literal(Value),
    Collection(Collection),
    Not,
    Minus,
    /// `~`, which is `Not` or `Minus` by its operand's type.
    Negation,
    Binary(Operator),
    If,
    /// Has the value, then the body.
    Let(String),
    Property(Word),
    /// `variable` is that of an iterator, as in `select(x | ...)`.
    Method {
        name: Word,
        variable: Option<String>,
        is_arrow: bool,
    },

    /// Until checked: `x`, or `Order::DATE`.
    Name(String),
    /// Until checked: `F(m1)`.
    Call(String),

    /// A place on the evaluator's stack: `self`, an iterator's variable or a `let`.
    Local(usize),
    Iterator(String),
    TypeTest {
        class: usize,
        is_exact: bool,
    },
    Cast(usize),
    /// The body of an earlier definition, with the one part as its `self`.
    Definition(Arc<Expr>),
    Model(usize),
    Input {
        feature: usize,
        variable: usize,
    },
    /// `execution` is an index into the relation's executions.
    Output {
        feature: usize,
        execution: usize,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Word {
    pub text: String,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Implies,
    Or,
    Xor,
    And,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Add,
    Subtract,
    Multiply,
    Divide,
    Quotient,
    Remainder,
}

impl Expr {
    /// Itself and all its parts, outermost first.
    pub fn walk(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|next| pending.extend(next.parts.iter().rev())))
    }

    /// The conditions that are joined by `and`.
    pub fn conjuncts(&self) -> Vec<&Self> {
        match self.node {
            Node::Binary(Operator::And) => self.parts.iter().flat_map(Self::conjuncts).collect(),
            _ => vec![self],
        }
    }

    /// The models that it reads, not counting their outputs.
    pub fn variables(&self) -> impl Iterator<Item = usize> {
        self.walk().filter_map(|part| match part.node {
            Node::Model(variable) | Node::Input { variable, .. } => Some(variable),
            _ => None,
        })
    }

    pub fn literals(&self) -> impl Iterator<Item = &Value> {
        self.walk().filter_map(|part| if let Node::Literal(value) = &part.node { Some(value) } else { None })
    }
}

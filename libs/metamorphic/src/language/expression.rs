//! Parses expressions, with OCL's precedence.

use super::tokens::{Kind, Tokens};
use super::tree::{Expr, Node, Operator};
use crate::problem::{Mistake, mistake};
use crate::value::{Collection, Value};

/// Checking and evaluating recurse as deep as this.
const DEEPEST: usize = 100;

/// With how tightly it binds.
fn operator(text: &str) -> Option<(Operator, u8)> {
    Some(match text {
        "implies" | "=>" => (Operator::Implies, 1),
        "xor" => (Operator::Xor, 2),
        "or" => (Operator::Or, 3),
        "and" => (Operator::And, 4),
        "=" | "==" => (Operator::Equal, 5),
        "<>" | "!=" => (Operator::Unequal, 5),
        "<" => (Operator::Less, 6),
        "<=" => (Operator::AtMost, 6),
        ">" => (Operator::Greater, 6),
        ">=" => (Operator::AtLeast, 6),
        "+" => (Operator::Add, 7),
        "-" => (Operator::Subtract, 7),
        "*" => (Operator::Multiply, 8),
        "/" => (Operator::Divide, 8),
        "div" => (Operator::Quotient, 8),
        "%" | "mod" => (Operator::Remainder, 8),
        _ => return None,
    })
}

fn height(expr: &Expr) -> usize {
    1 + expr.parts.iter().map(height).max().unwrap_or(0)
}

impl Tokens<'_> {
    pub(super) fn expression(&mut self) -> Result<Expr, Mistake> {
        self.binary(0)
    }

    /// Stops at an `implies`.
    pub(super) fn precondition(&mut self) -> Result<Expr, Mistake> {
        self.binary(1)
    }

    fn binary(&mut self, looser: u8) -> Result<Expr, Mistake> {
        let (start, depth) = (self.span().start, self.depth);
        let mut left = self.unary()?;
        while let Some((operator, binding)) = operator(self.peek(0)).filter(|(_, binding)| *binding > looser) {
            self.advance();
            let parts = vec![left, self.binary(binding)?];
            left = self.node(Node::Binary(operator), parts, start)?;
        }
        self.depth = depth;
        Ok(left)
    }

    fn allow(&self, depth: usize) -> Result<(), Mistake> {
        if depth > DEEPEST {
            mistake(&self.span(), "this expression is too long or too deep; split it")
        } else {
            Ok(())
        }
    }

    fn node(&mut self, node: Node, parts: Vec<Expr>, start: usize) -> Result<Expr, Mistake> {
        let expr = Expr { node, parts, span: self.since(start) };
        self.allow(height(&expr)).map(|()| expr)
    }

    fn unary(&mut self) -> Result<Expr, Mistake> {
        self.depth += 1;
        self.allow(self.depth)?;
        let start = self.span().start;
        let node = match self.peek(0) {
            "not" => Node::Not,
            "-" => Node::Minus,
            "~" => Node::Negation,
            _ => return self.navigation(),
        };
        self.advance();
        let operand = self.unary()?;
        match (&node, &operand.node) {
            (Node::Minus, Node::Literal(Value::Int(n))) => self.node(Node::Literal(Value::Int(-n)), Vec::new(), start),
            (Node::Minus, Node::Literal(Value::Real(n))) => {
                self.node(Node::Literal(Value::Real(-n)), Vec::new(), start)
            }
            _ => self.node(node, vec![operand], start),
        }
    }

    fn navigation(&mut self) -> Result<Expr, Mistake> {
        let start = self.span().start;
        let mut receiver = self.primary()?;
        while let step @ ("." | "->") = self.peek(0) {
            self.advance();
            let (name, is_arrow, mut parts) = (self.word("a name")?, step == "->", vec![receiver]);
            let node = if self.take("(") {
                let variable = self.iterator_variable()?;
                parts.extend(self.list(")")?);
                Node::Method { name, variable, is_arrow }
            } else if is_arrow {
                Node::Method { name, variable: None, is_arrow }
            } else {
                Node::Property(name)
            };
            receiver = self.node(node, parts, start)?;
        }
        Ok(receiver)
    }

    fn iterator_variable(&mut self) -> Result<Option<String>, Mistake> {
        if self.peek(2) == "|" || (self.peek(1) == "," && self.peek(3) == "|") {
            return mistake(&self.span(), "an iterator takes one variable; nest two iterators");
        }
        if !matches!(self.peek(1), "|" | ":") {
            return Ok(None);
        }
        let variable = self.typed_variable()?;
        self.expect("|").map(|()| Some(variable))
    }

    /// The type is passed over, as the checker works it out.
    fn typed_variable(&mut self) -> Result<String, Mistake> {
        let variable = self.word("a variable")?;
        if self.take(":") {
            self.primary()?;
        }
        Ok(variable.text)
    }

    fn list(&mut self, close: &str) -> Result<Vec<Expr>, Mistake> {
        let mut items = Vec::new();
        while !self.take(close) {
            if !items.is_empty() && !self.take(",") {
                return self.expected(&format!("`,` or `{close}`"));
            }
            items.push(self.expression()?);
        }
        Ok(items)
    }

    fn until(&mut self, close: &str) -> Result<Expr, Mistake> {
        let inner = self.expression()?;
        self.expect(close).map(|()| inner)
    }

    fn primary(&mut self) -> Result<Expr, Mistake> {
        let start = self.span().start;
        if let Kind::Literal(value) = self.kind().clone() {
            self.advance();
            return self.node(Node::Literal(value), Vec::new(), start);
        }
        if self.take("(") {
            return self.until(")");
        }
        if operator(self.peek(0)).is_some() {
            return self.expected("a value");
        }
        let mut name = self.word("a value")?.text;
        let (node, parts) = match name.as_str() {
            "true" | "false" => (Node::Literal(Value::Bool(name == "true")), Vec::new()),
            "null" => (Node::Literal(Value::Undefined), Vec::new()),
            "if" => (Node::If, vec![self.until("then")?, self.until("else")?, self.until("endif")?]),
            "let" => {
                let variable = self.typed_variable()?;
                self.expect("=")?;
                (Node::Let(variable), vec![self.until("in")?, self.expression()?])
            }
            "Set" if self.take("{") => (Node::Collection(Collection::Set), self.list("}")?),
            "Bag" if self.take("{") => (Node::Collection(Collection::Bag), self.list("}")?),
            "OrderedSet" if self.take("{") => (Node::Collection(Collection::OrderedSet), self.list("}")?),
            "Sequence" | "List" if self.take("{") => (Node::Collection(Collection::Sequence), self.list("}")?),
            _ if self.take("(") => (Node::Call(name), self.list(")")?),
            _ => {
                while self.take("::") {
                    name = format!("{name}::{}", self.word("a name")?.text);
                }
                (Node::Name(name), Vec::new())
            }
        };
        self.node(node, parts, start)
    }
}

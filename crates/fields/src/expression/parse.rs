//! Parses an expression into steps in postfix order, by precedence climbing.

use series::{is_field_name, quote};

use super::{
    error::ExpressionError,
    operations::{FUNCTIONS, NEGATE, NOT, Operation, Precedence, binary_operator},
    tokens::{Token, tokenize},
};

const MAX_CHARS: usize = 1_000;
const MAX_DEPTH: usize = 32;
const MAX_STEPS: usize = 200;

/// Pushes a value onto the stack, or replaces the top values by an operation's result.
#[derive(Debug, Clone)]
pub(super) enum Step {
    Number(f64),
    /// The field at this index of the expression's inputs.
    Input(usize),
    Attribute(String),
    /// An operation, with the symbol or the name by which it is written.
    Apply(&'static str, Operation),
}

type Result<T> = std::result::Result<T, ExpressionError>;

/// Returns the steps, and the fields that they use.
pub(super) fn parse(text: &str) -> Result<(Vec<Step>, Vec<String>)> {
    if text.chars().nth(MAX_CHARS).is_some() {
        let detail = format!("an expression has at most {MAX_CHARS} characters");
        return Err(ExpressionError::at(MAX_CHARS, detail));
    }
    let mut parser = Parser {
        tokens: tokenize(text)?,
        ..Parser::default()
    };
    parser.expression(Precedence::Lowest)?;
    if parser.peek() != &Token::End {
        return Err(parser.unexpected("an operator"));
    }
    if parser.inputs.is_empty() {
        return Err(ExpressionError::at(
            0,
            "an expression must use at least one field",
        ));
    }
    Ok((parser.steps, parser.inputs))
}

#[derive(Default)]
struct Parser {
    tokens: Vec<(usize, Token)>,
    /// The index of the next token. It never moves past [`Token::End`].
    next: usize,
    depth: usize,
    steps: Vec<Step>,
    inputs: Vec<String>,
}

impl Parser {
    fn peek(&self) -> &Token {
        &self.tokens[self.next].1
    }

    /// The index of the next token's first character.
    fn position(&self) -> usize {
        self.tokens[self.next].0
    }

    fn error(&self, detail: impl ToString) -> ExpressionError {
        ExpressionError::at(self.position(), detail)
    }

    fn unexpected(&self, expected: &str) -> ExpressionError {
        let found = match self.peek() {
            Token::Number(number) => number.to_string(),
            Token::Name(name) | Token::Attribute(name) => quote(name).to_string(),
            Token::Symbol(symbol) => format!("`{symbol}`"),
            Token::End => "the end of the expression".into(),
        };
        self.error(format!("expected {expected}, but found {found}"))
    }

    /// Skips the next token if it is this symbol.
    fn accept(&mut self, symbol: &'static str) -> bool {
        let is_next = self.peek() == &Token::Symbol(symbol);
        self.next += usize::from(is_next);
        is_next
    }

    fn expect_closing_parenthesis(&mut self) -> Result<()> {
        if self.accept(")") {
            Ok(())
        } else {
            Err(self.unexpected("`)`"))
        }
    }

    fn push(&mut self, step: Step) -> Result<()> {
        if self.steps.len() >= MAX_STEPS {
            return Err(self.error(format!(
                "an expression has at most {MAX_STEPS} numbers, names, operators and functions"
            )));
        }
        self.steps.push(step);
        Ok(())
    }

    /// Parses a value, and the operators after it that bind more tightly than `outer`.
    fn expression(&mut self, outer: Precedence) -> Result<()> {
        if self.depth >= MAX_DEPTH {
            return Err(self.error(format!("an expression nests at most {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        self.operand()?;
        let mut previous = Precedence::Lowest;
        while let Token::Symbol(symbol) = *self.peek()
            && let Some((precedence, operation)) = binary_operator(symbol)
            && precedence > outer
        {
            if precedence == Precedence::Comparison && previous == precedence {
                return Err(self.error("join two comparisons with `and`, as in `1 < x and x < 5`"));
            }
            self.next += 1;
            // A power groups to the right, so its exponent can be a power too.
            self.expression(precedence.min(Precedence::Sign))?;
            self.push(Step::Apply(symbol, operation))?;
            previous = precedence;
        }
        self.depth -= 1;
        Ok(())
    }

    fn operand(&mut self) -> Result<()> {
        let position = self.position();
        let token = self.peek().clone();
        let is_operand = match token {
            Token::Symbol(symbol) => matches!(symbol, "(" | "-" | "not"),
            Token::End => false,
            _ => true,
        };
        if !is_operand {
            return Err(self.unexpected("a number, a field or `(`"));
        }
        self.next += 1;
        match token {
            Token::Number(number) => self.push(Step::Number(number)),
            Token::Attribute(name) => self.push(Step::Attribute(name)),
            Token::Name(name) if self.accept("(") => self.call(&name, position),
            Token::Name(name) => self.input(name, position),
            Token::Symbol("-") => self.prefixed(Precedence::Sign, "-", NEGATE),
            Token::Symbol("not") => self.prefixed(Precedence::Not, "not", NOT),
            _ => {
                self.expression(Precedence::Lowest)?;
                self.expect_closing_parenthesis()
            }
        }
    }

    fn prefixed(
        &mut self,
        precedence: Precedence,
        symbol: &'static str,
        operation: Operation,
    ) -> Result<()> {
        self.expression(precedence)?;
        self.push(Step::Apply(symbol, operation))
    }

    fn input(&mut self, name: String, position: usize) -> Result<()> {
        if !is_field_name(&name) {
            let detail = format!("{} cannot be the name of a field", quote(&name));
            return Err(ExpressionError::at(position, detail));
        }
        let known = self.inputs.iter().position(|input| *input == name);
        let index = known.unwrap_or(self.inputs.len());
        if known.is_none() {
            self.inputs.push(name);
        }
        self.push(Step::Input(index))
    }

    /// Parses the arguments of a function, after the opening parenthesis.
    fn call(&mut self, name: &str, position: usize) -> Result<()> {
        if name == "pi" {
            self.expect_closing_parenthesis()?;
            return self.push(Step::Number(std::f64::consts::PI));
        }
        let named = FUNCTIONS.iter().filter(|(known, _)| *known == name);
        let variants = Vec::from_iter(named.copied());
        if variants.is_empty() {
            return Err(ExpressionError::at(position, unknown_function(name)));
        }
        let mut count = 0;
        while count == 0 || self.accept(",") {
            self.expression(Precedence::Lowest)?;
            count += 1;
        }
        self.expect_closing_parenthesis()?;
        match variants
            .iter()
            .find(|(_, variant)| variant.argument_count() == count)
        {
            Some(&(name, operation)) => self.push(Step::Apply(name, operation)),
            None => {
                let counts = variants
                    .iter()
                    .map(|(_, variant)| variant.argument_count().to_string());
                let counts = Vec::from_iter(counts).join(" or ");
                let noun = if counts == "1" {
                    "argument"
                } else {
                    "arguments"
                };
                let detail = format!("`{name}` takes {counts} {noun}, not {count}");
                Err(ExpressionError::at(position, detail))
            }
        }
    }
}

fn unknown_function(name: &str) -> String {
    let mut names = Vec::from_iter(FUNCTIONS.iter().map(|(known, _)| *known));
    names.dedup();
    format!(
        "{} is not a function; choose from {} and pi",
        quote(name),
        names.join(", ")
    )
}

use super::*;

/// Evaluates `text` for one reading of a thing whose attribute `ratio` is 40.
fn evaluate(text: &str, fields: &[(&str, f64)]) -> Option<f64> {
    let expression: Expression = text
        .parse()
        .unwrap_or_else(|error| panic!("{text}: {error}"));
    let value_of = |input: &String| {
        let field = fields.iter().find(|(name, _)| name == input);
        vec![field.map_or(f64::NAN, |(_, value)| *value)]
    };
    let inputs = Vec::from_iter(expression.inputs().iter().map(value_of));
    let attributes = BTreeMap::from([("ratio".to_owned(), 40.0), ("tank size".to_owned(), 2.5)]);
    Some(expression.evaluate(&inputs, &attributes)[0]).filter(|result| !result.is_nan())
}

#[test]
fn operators_and_functions_give_the_results_of_school_mathematics() {
    for (text, expected) in [
        ("1 + x * 3", 7.0),
        ("(1 + x) * 3", 9.0),
        ("10 - x - 3", 5.0),
        ("12 / x / 3", 2.0),
        ("-x ^ 2", -4.0),
        ("x ^ 3 ^ 2", 512.0),
        ("x ^ -1 * 4", 2.0),
        ("(x - 12) % 360", 350.0),
        ("0.3 % (x / 20)", 0.0),
        ("x * 1e-3 + .5", 0.502),
        ("x / 6 + x / 6 + x / 6", 1.0),
        ("1000000.1 - 500000 * x", 0.1),
        ("x / 20 + 0.2 == 0.3", 1.0),
        ("x > 1 and x < 2 or x == 2", 1.0),
        ("not x > 5 and x != 2", 0.0),
        ("if(x >= 2, 10, 20)", 10.0),
        ("if(x == 2, 0, 1 / (x - 2))", 0.0),
        ("round(1.005 * x / 2, 2)", 1.01),
        ("floor(0.35 * x * 10)", 7.0),
        ("clamp(x, 3, 5) + min(x, 1) + max(x, 0, 9)", 13.0),
        ("degrees(atan2(x, x)) + sin(pi() / x)", 46.0),
        ("log10(50 * x) + ln(exp(x)) + sqrt(8 * x)", 8.0),
        ("x * attributes.ratio * attributes.\"tank size\"", 200.0),
    ] {
        assert_eq!(evaluate(text, &[("x", 2.0)]), Some(expected), "{text}");
    }
}

#[test]
fn any_field_name_can_be_used() {
    for (text, field) in [
        ("phase.a_1", "phase.a_1"),
        ("Küche", "Küche"),
        ("\"PM2.5 (µg/m³)\"", "PM2.5 (µg/m³)"),
        ("`1st`", "1st"),
        ("\"say \"\"hi\"\"\"", "say \"hi\""),
        ("\"and\"", "and"),
        ("\"attributes.ratio\"", "attributes.ratio"),
        ("max", "max"),
    ] {
        assert_eq!(evaluate(text, &[(field, 3.0)]), Some(3.0), "{text}");
    }
}

#[test]
fn a_missing_input_or_a_result_that_is_not_finite_gives_no_value() {
    for text in [
        "x + missing",
        "if(x > 0, x, missing)",
        "max(x, missing)",
        "x * attributes.missing",
        "x / 0",
        "x % 0",
        "sqrt(-x) > 1",
        "min(ln(-x), 1)",
        "if(sqrt(-x), 1, 2)",
        "x ^ 1000",
    ] {
        assert_eq!(evaluate(text, &[("x", 2.0)]), None, "{text}");
    }
}

#[test]
fn an_error_has_its_position_and_names_the_cause() {
    let deep = format!("{}x{}", "(".repeat(40), ")".repeat(40));
    let many = vec!["x"; 150].join("+");
    let long = "x".repeat(1_001);
    for (text, position, cause) in [
        ("", 1, "found the end"),
        ("volts * * amps", 9, "found `*`"),
        ("größe amps", 7, "expected an operator"),
        ("(a + b", 7, "expected `)`"),
        ("a + b)", 6, "expected an operator"),
        ("a * 1,5", 6, "expected an operator"),
        ("a + 2nd", 5, "double quotes"),
        ("a + \"b", 5, "never closed"),
        ("a = 1", 3, "`==`"),
        ("a ? 1 : 2", 3, "`if("),
        ("1 < a < 5", 7, "`and`"),
        ("2 * log(a)", 5, "log10"),
        ("round(a, 1, 2)", 1, "takes 1 or 2 arguments, not 3"),
        ("a + timestamp", 5, "cannot be the name"),
        ("a * 1e999", 5, "not a number"),
        ("1 + attributes.ratio", 1, "at least one field"),
        (&deep, 33, "at most 32 deep"),
        (&many, 202, "at most 200"),
        (&long, 1_001, "at most 1000 characters"),
    ] {
        let error = text.parse::<Expression>().unwrap_err();
        assert_eq!(error.position, position, "{text}: {error}");
        assert!(error.detail.contains(cause), "{text}: {error}");
    }
}

#[test]
fn random_text_is_either_refused_or_gives_one_result_for_each_reading() {
    let pieces = [
        "x",
        "y",
        "1",
        "2.5",
        "e",
        "+",
        "-",
        "*",
        "^",
        "<",
        "==",
        "(",
        ")",
        ",",
        "if(",
        "min(",
        "not ",
        " and ",
        "\"",
        "é",
        "attributes.",
        " ",
    ];
    let mut random = fastrand::Rng::with_seed(2);
    let mut accepted = 0;
    for _ in 0..30_000 {
        let length = random.usize(1..9);
        let text = String::from_iter((0..length).map(|_| pieces[random.usize(..pieces.len())]));
        match text.parse::<Expression>() {
            Err(error) => assert!(error.position <= text.chars().count() + 1, "{text}"),
            Ok(expression) => {
                let inputs = vec![vec![1.5; 600]; expression.inputs().len()];
                assert_eq!(expression.evaluate(&inputs, &BTreeMap::new()).len(), 600);
                accepted += 1;
            }
        }
    }
    assert!(accepted > 1_000, "{accepted}");
}

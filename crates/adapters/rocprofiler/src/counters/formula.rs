//! Tells counts, which add up over launches, from ratios, by the formula that derives them.

use std::iter::Peekable;

use super::catalogue::Counter;

/// Bounds the work on a definition that refers to itself.
const MOST_STEPS: u32 = 1000;

/// Whether `counter` doubles when all that the hardware counts does. `all` has the names it uses.
pub fn adds(counter: &Counter, all: &[Counter]) -> bool {
    let mut reader = Reader {
        all,
        steps_left: MOST_STEPS,
    };
    reader.degree_of(counter) == Some(1)
}

/// Whether `counter` can have a fraction: it, or one that it uses, divides or averages.
pub fn has_fraction(counter: &Counter, all: &[Counter]) -> bool {
    let mut formulas = Vec::from_iter(&counter.expression);
    for _ in 0..MOST_STEPS {
        let Some(formula) = formulas.pop() else {
            return false;
        };
        for token in tokens(formula) {
            if matches!(token, "/" | "avr") || token.contains('.') {
                return true;
            }
            let named = all.iter().find(|counter| counter.name == token);
            formulas.extend(named.and_then(|counter| counter.expression.as_ref()));
        }
    }
    true
}

/// Finds the power of the hardware's counts that a formula has.
struct Reader<'a> {
    all: &'a [Counter],
    steps_left: u32,
}

type Tokens<'a> = Peekable<std::vec::IntoIter<&'a str>>;

fn tokens(formula: &str) -> Tokens<'_> {
    let is_sign = |letter: char| !letter.is_alphanumeric() && !"_.".contains(letter);
    let pieces = formula.split_inclusive(is_sign).flat_map(|piece| {
        let word = piece.strip_suffix(is_sign).unwrap_or(piece);
        [word, piece[word.len()..].trim()]
    });
    let tokens: Vec<_> = pieces.filter(|token| !token.is_empty()).collect();
    tokens.into_iter().peekable()
}

impl Reader<'_> {
    fn degree_of(&mut self, counter: &Counter) -> Option<i32> {
        match &counter.expression {
            Some(formula) => self.sum(&mut tokens(formula)),
            None => Some(counter.is_raw.into()),
        }
    }

    fn sum(&mut self, tokens: &mut Tokens) -> Option<i32> {
        let mut degree = self.product(tokens)?;
        while tokens.next_if(|it| matches!(*it, "+" | "-")).is_some() {
            degree = degree.max(self.product(tokens)?);
        }
        Some(degree)
    }

    fn product(&mut self, tokens: &mut Tokens) -> Option<i32> {
        let mut degree = self.factor(tokens)?;
        while let Some(sign) = tokens.next_if(|it| matches!(*it, "*" | "/")) {
            degree += self.factor(tokens)? * if sign == "*" { 1 } else { -1 };
        }
        Some(degree)
    }

    fn factor(&mut self, tokens: &mut Tokens) -> Option<i32> {
        self.steps_left = self.steps_left.checked_sub(1)?;
        let token = tokens.next()?;
        if token != "(" && tokens.next_if_eq(&"(").is_none() {
            let named = self.all.iter().find(|counter| counter.name == token);
            // The rest are numbers and properties of the GPU.
            return named.map_or(Some(0), |counter| self.degree_of(counter));
        }
        // Functions, such as `reduce(TCC_HIT, sum)`, keep the degree of their first argument.
        let degree = self.sum(tokens)?;
        let mut open = 1;
        while open > 0 {
            open += match tokens.next()? {
                "(" => 1,
                ")" => -1,
                _ => 0,
            };
        }
        Some(degree)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counter(name: &str, formula: &str) -> Counter {
        Counter {
            id: 0,
            name: name.to_owned(),
            description: String::new(),
            is_raw: formula.is_empty(),
            expression: (!formula.is_empty()).then(|| formula.to_owned()),
        }
    }

    #[test]
    fn only_divisions_and_averages_give_fractions() {
        let all = [counter("HIT", ""), counter("KB", "reduce(HIT,sum)/1024")];
        let has = |formula| has_fraction(&counter("x", formula), &all);
        assert!(!has("") && !has("reduce(HIT,sum)*32+HIT"));
        assert!(has("reduce(HIT,avr)") && has("2*KB") && has("HIT*0.5"));
    }

    #[test]
    fn scaled_counts_add_and_ratios_and_properties_do_not() {
        let all = [
            counter("HIT", ""),
            counter("MISS", ""),
            counter("HIT_sum", "reduce(HIT,sum)"),
            counter("CU_NUM", "simd_count/simd_per_cu"),
            counter("LOOP", "LOOP+LOOP"),
        ];
        for (formula, is_count) in [
            ("", true),
            ("(HIT_sum*32 + (MISS-HIT_sum)*64)/1024", true),
            ("reduce(accumulate(HIT, HIGH_RES),max)*CU_NUM/0.5", true),
            ("select(HIT,[DIMENSION_XCC=[0]])", true),
            ("100*HIT_sum/(HIT_sum+reduce(MISS,sum))", false),
            ("400*reduce(HIT,sum)/reduce(MISS,sum)/HIT", false),
            ("CU_NUM", false),
            ("LOOP", false),
            ("reduce(HIT", false),
        ] {
            assert_eq!(adds(&counter("x", formula), &all), is_count, "{formula}");
        }
    }
}

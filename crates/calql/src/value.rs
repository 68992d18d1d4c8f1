//! What an attribute is in one record.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use ergscope_formats::cali::Type;

/// Its `Display` loses nothing.
#[derive(Clone, Debug)]
pub enum Value {
    /// Signed or not.
    Whole(i128),
    /// NaN is a part that is unknown, and leaves out the sum that it is in.
    Real(f64),
    /// Also addresses, truth values and types.
    Text(Rc<str>),
}

impl Value {
    /// What is not the number that its type promises stays text.
    pub(crate) fn parse(text: &str, value_type: Option<Type>) -> Self {
        let real = || text.parse().ok().map(Self::Real);
        let number = match value_type {
            Some(Type::Int | Type::Uint) => Self::whole(text).or_else(real),
            Some(Type::Double) => real(),
            _ => None,
        };
        number.unwrap_or_else(|| text.into())
    }

    fn whole(text: &str) -> Option<Self> {
        let unsigned = text.parse::<u64>().ok().map(Self::from);
        unsigned.or_else(|| text.parse::<i64>().ok().map(|it| Self::Whole(it.into())))
    }

    /// `None` for text.
    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Whole(whole) => Some(whole as f64),
            Self::Real(real) => Some(real),
            Self::Text(_) => None,
        }
    }

    /// The type of an attribute that has such values.
    pub fn value_type(&self, is_signed: bool) -> Type {
        match *self {
            Self::Whole(whole) if whole < 0 || is_signed && whole <= i64::MAX.into() => Type::Int,
            Self::Whole(_) => Type::Uint,
            Self::Real(_) => Type::Double,
            Self::Text(_) => Type::String,
        }
    }

    pub(crate) fn is_number(&self) -> bool {
        !matches!(self, Self::Text(_))
    }

    pub(crate) fn plus(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Whole(a), Self::Whole(b)) => Self::Whole(a.saturating_add(*b)),
            _ => Self::Real(self.number().unwrap_or(0.0) + other.number().unwrap_or(0.0)),
        }
    }

    /// Numbers come before text.
    pub(crate) fn compare(&self, other: &Self) -> Ordering {
        match (self, other, self.number().zip(other.number())) {
            (Self::Whole(a), Self::Whole(b), _) => a.cmp(b),
            (Self::Text(a), Self::Text(b), _) => a.cmp(b),
            (_, _, Some((a, b))) => a.total_cmp(&b),
            _ => other.is_number().cmp(&self.is_number()),
        }
    }

    /// As Caliper's tables have it, with six decimals.
    pub(crate) fn rounded(&self) -> String {
        match self {
            Self::Real(real) => format!("{real:.6}"),
            other => other.to_string(),
        }
    }

    pub(crate) fn json(&self) -> serde_json::Value {
        match *self {
            Self::Whole(whole) => serde_json::Number::from_i128(whole)
                .map_or_else(|| (whole as f64).into(), Into::into),
            Self::Real(real) => real.into(),
            Self::Text(ref text) => (**text).into(),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(whole) => match u64::try_from(*whole) {
                Ok(small) => small.fmt(out),
                Err(_) => whole.fmt(out),
            },
            Self::Real(real) => real.fmt(out),
            Self::Text(text) => text.fmt(out),
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Whole(a), Self::Whole(b)) => a == b,
            (Self::Real(a), Self::Real(b)) => a.to_bits() == b.to_bits(),
            (Self::Text(a), Self::Text(b)) => a == b,
            _ => false,
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Whole(whole) => whole.hash(state),
            Self::Real(real) => real.to_bits().hash(state),
            Self::Text(text) => text.hash(state),
        }
    }
}

impl From<u64> for Value {
    fn from(whole: u64) -> Self {
        Self::Whole(whole.into())
    }
}

impl From<f64> for Value {
    fn from(real: f64) -> Self {
        Self::Real(real)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

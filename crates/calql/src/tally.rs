//! The operations that add records up, and what each keeps for one group.

use std::cmp::Ordering;

use ergscope_formats::cali::Properties;

use crate::{Database, Key, Row, Value};

const COUNT: &str = "count";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Count,
    ScaledCount,
    Sum,
    Scaled,
    Percent,
    Ratio,
    Least,
    Most,
    Mean,
    Variance,
    Any,
}

impl Kind {
    pub fn inputs(self) -> usize {
        match self {
            Self::Count | Self::ScaledCount => 0,
            Self::Ratio => 2,
            _ => 1,
        }
    }

    /// Whether a factor may follow the attributes.
    pub fn is_scaled(self) -> bool {
        matches!(self, Self::ScaledCount | Self::Scaled | Self::Ratio)
    }
}

#[derive(Debug)]
pub struct Operator {
    pub name: &'static str,
    pub kind: Kind,
    /// What its result's name starts with.
    prefix: &'static str,
    /// Whether a record counts for the paths around its own too.
    pub is_inclusive: bool,
}

const fn own(name: &'static str, kind: Kind, prefix: &'static str) -> Operator {
    Operator {
        name,
        kind,
        prefix,
        is_inclusive: false,
    }
}

const fn inclusive(name: &'static str, kind: Kind, prefix: &'static str) -> Operator {
    Operator {
        is_inclusive: true,
        ..own(name, kind, prefix)
    }
}

pub const OPERATORS: &[Operator] = &[
    own("count", Kind::Count, COUNT),
    own("sum", Kind::Sum, "sum#"),
    own("min", Kind::Least, "min#"),
    own("max", Kind::Most, "max#"),
    own("avg", Kind::Mean, "avg#"),
    own("any", Kind::Any, "any#"),
    own("variance", Kind::Variance, "variance#"),
    own("percent_total", Kind::Percent, "percent_total#"),
    own("ratio", Kind::Ratio, "ratio#"),
    own("scale", Kind::Scaled, "scale#"),
    own("scale_count", Kind::ScaledCount, "scount"),
    inclusive("inclusive_sum", Kind::Sum, "inclusive#"),
    inclusive("inclusive_min", Kind::Least, "imin#"),
    inclusive("inclusive_max", Kind::Most, "imax#"),
    inclusive("inclusive_percent_total", Kind::Percent, "ipercent_total#"),
    inclusive("inclusive_ratio", Kind::Ratio, "iratio#"),
    inclusive("inclusive_scale", Kind::Scaled, "iscale#"),
];

#[derive(Clone, Debug)]
pub struct Operation {
    pub operator: &'static Operator,
    pub inputs: Vec<String>,
    pub factor: f64,
}

impl Operation {
    pub fn result(&self) -> String {
        format!("{}{}", self.operator.prefix, self.inputs.join("/"))
    }

    /// Each attribute that it reads, then what stands for that in records that are sums already.
    pub fn inputs(&self) -> impl Iterator<Item = Vec<String>> {
        let earlier = match self.operator.kind {
            Kind::Least => "min#",
            Kind::Most => "max#",
            Kind::Any => "any#",
            Kind::Mean => "avg.sum#",
            Kind::Variance => "",
            _ => "sum#",
        };
        (self.inputs.iter()).map(move |name| vec![name.clone(), format!("{earlier}{name}")])
    }
}

/// What one operation has seen of one group.
#[derive(Clone, Default)]
pub struct Tally {
    /// The sum, or the value that was picked.
    value: Option<Value>,
    /// Of the values in it.
    count: f64,
    /// A ratio's denominator, or the squared distances from the mean.
    second: f64,
}

/// An operation on one database.
pub struct Kernel {
    pub operator: &'static Operator,
    factor: f64,
    inputs: Vec<[Key; 2]>,
    result: Key,
    /// The records that a record stands for.
    count: Key,
    /// Over all groups.
    total: f64,
}

impl Kernel {
    pub fn new(operation: &Operation, database: &mut Database) -> Self {
        let count = match operation.operator.kind {
            Kind::Mean => format!("avg.count#{}", operation.inputs[0]),
            _ => COUNT.into(),
        };
        let keys = |names: Vec<String>| [0, 1].map(|at| database.key(&names[at]));
        Self {
            operator: operation.operator,
            factor: operation.factor,
            inputs: operation.inputs().map(keys).collect(),
            result: database.key(&operation.result()),
            count: database.key(&count),
            total: 0.0,
        }
    }

    /// The tally of this row alone, unless it says nothing to the operation.
    pub fn read(&mut self, database: &Database, row: &Row) -> Option<Tally> {
        let input = |at: usize| {
            let [plain, earlier] = *self.inputs.get(at)?;
            database.get(row, plain).or_else(|| row.own(earlier))
        };
        let (first, second) = (input(0), input(1).and_then(Value::number));
        let value = match self.operator.kind {
            Kind::Count | Kind::ScaledCount => row.own(self.count).or(Some(&Value::Whole(1))),
            Kind::Least | Kind::Most | Kind::Any => first,
            _ => first.filter(|it| it.is_number()),
        };
        if value.is_none() && second.is_none() {
            return None;
        }
        let is_of_many = self.operator.kind == Kind::Mean && row.own(self.inputs[0][0]).is_none();
        let count = row.own(self.count).filter(|_| is_of_many);
        self.total += value.and_then(Value::number).unwrap_or(0.0);
        Some(Tally {
            value: value.cloned(),
            count: count.and_then(Value::number).unwrap_or(1.0),
            second: second.unwrap_or(0.0),
        })
    }

    pub fn add(&self, tally: &mut Tally, one: &Tally) {
        tally.second += one.second;
        let Some(new) = &one.value else { return };
        let picked = |old: &Value, wanted| match new.compare(old) == wanted {
            true => new.clone(),
            false => old.clone(),
        };
        tally.value = Some(match (&tally.value, self.operator.kind) {
            (None, _) => new.clone(),
            (Some(old), Kind::Any) => old.clone(),
            (Some(old), Kind::Least) => picked(old, Ordering::Less),
            (Some(old), Kind::Most) => picked(old, Ordering::Greater),
            (Some(old), Kind::Variance) => {
                let off = new.number().unwrap_or(0.0) - old.number().unwrap_or(0.0) / tally.count;
                tally.second += off * off * tally.count / (tally.count + 1.0);
                old.plus(new)
            }
            (Some(old), _) => old.plus(new),
        });
        tally.count += one.count;
    }

    pub fn finish(&self, tally: Tally, database: &mut Database, row: &mut Row) {
        let Some(value) = tally.value else { return };
        let (kind, sum) = (self.operator.kind, value.number().unwrap_or(0.0));
        let result = match (kind, &value) {
            (Kind::Scaled | Kind::ScaledCount, _) => (sum * self.factor).into(),
            (Kind::Percent, _) => (100.0 * sum / self.total).into(),
            (Kind::Ratio, _) => (self.factor * sum / tally.second).into(),
            (Kind::Variance, _) => (tally.second / tally.count).into(),
            // Caliper's mean of whole numbers is whole.
            (Kind::Mean, Value::Whole(sum)) => Value::Whole(sum / (tally.count as i128).max(1)),
            (Kind::Mean, _) => (sum / tally.count).into(),
            _ => value.clone(),
        };
        if result.number().is_some_and(|it| !it.is_finite()) {
            return;
        }
        let like = self.inputs.first().map_or(self.count, |it| it[0]);
        let mut push = |key, value: Value, more| {
            database.define_for(key, &value, like, more);
            row.push(key, value);
        };
        push(self.result, result, Properties::default());
        if kind == Kind::Mean {
            // With these, a mean of such records is still the mean of the first ones.
            push(self.inputs[0][1], value, Properties::HIDDEN);
            push(self.count, (tally.count as u64).into(), Properties::HIDDEN);
        }
    }
}

//! Capacities as Hadoop reads them, which is not always as they were meant.

use super::section::Section;
use super::values;
use crate::{Capacity, Config, Portion, Resource};

const EXPECTED: &str = "a percentage such as 12.5, with no % sign; a weight such as 2w; or [memory=4096,vcores=4]";
const EXPECTED_AMOUNTS: &str = "whole numbers with no blanks around them, as in [memory=4096,vcores=4]";

/// The inside of a vector, if it has only the characters that Hadoop allows there, and perhaps `also`.
fn inside(text: &str, also: char) -> Option<&str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_.,-= /".contains(c) || c == also;
    let inside = text.strip_suffix('\n').unwrap_or(text).strip_prefix('[')?.strip_suffix(']')?;
    (!inside.is_empty() && inside.chars().all(is_allowed)).then_some(inside)
}

/// Mebibytes in a unit.
fn unit_size(unit: &str) -> Option<f64> {
    let decimal = ["p", "n", "u", "m", "", "k", "M", "G", "T", "P"].iter().position(|&known| known == unit);
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi"].iter().position(|&known| known == unit);
    let bytes =
        decimal.map(|power| 1000f64.powi(power as i32 - 4)).or(binary.map(|power| 1024f64.powi(power as i32 + 1)));
    bytes.map(|bytes| if unit.is_empty() { 1.0 } else { bytes / f64::from(1 << 20) })
}

/// One `capacity` or `maximum-capacity`.
pub struct Reader<'a> {
    pub section: &'a Section<'a>,
    pub name: &'a str,
    pub config: &'a Config,
}

impl Reader<'_> {
    /// Root has the whole partition whatever it says, though a weight or a vector still sets its kind.
    pub fn guarantee(&self, is_root: bool) -> Capacity {
        let whole = if is_root { Capacity::Percent(100.0) } else { Capacity::Unset };
        let parsed = self.section.parse(self.name, |text| match text.strip_suffix('w') {
            _ if text.trim_ascii_start().starts_with('[') => self.vector(text),
            Some(weight) => match values::float(weight).map_err(|_| EXPECTED)? {
                -1.0 => Ok(Capacity::Unset),
                weight => Ok(self.plain(text, Capacity::Weight(weight))),
            },
            None if is_root => Ok(whole),
            None => Ok(self.plain(text, Capacity::Percent(values::float(text).map_err(|_| EXPECTED)?))),
        });
        parsed.filter(|&capacity| capacity != Capacity::Unset).unwrap_or(whole)
    }

    pub fn maximum(&self, guarantee: &Capacity, is_root: bool) -> Capacity {
        let parse = |text: &str| match text.trim_ascii_start().starts_with('[') {
            true => self.vector(text),
            false => Ok(self.plain(text, Capacity::Percent(values::float(text).map_err(|_| EXPECTED)?))),
        };
        let maximum = match self.section.parse(self.name, parse) {
            Some(Capacity::Percent(-1.0)) if self.name == "maximum-capacity" => Capacity::Unset,
            maximum => maximum.unwrap_or_default(),
        };
        let (is_absolute, legacy) = (matches!(guarantee, Capacity::Absolute(_)), self.config.legacy_mode);
        match maximum {
            Capacity::Percent(percent) if legacy && is_absolute && percent != 100.0 && !is_root => {
                self.misread("has no effect, since the capacity is absolute", "write amounts, as for the capacity");
            }
            Capacity::Absolute(_) if legacy && !is_absolute && !is_root => {
                self.misread("has no effect, since the capacity is not absolute", "write a percentage");
            }
            Capacity::Percent(percent) if legacy && percent > 100.0 => {
                self.misread("is not capped, and so raises the maximums beneath it", "write 100 for no limit");
            }
            Capacity::Percent(percent) if legacy && percent < 0.0 => {
                self.misread("lets the queue have nothing", "write 100 for no limit");
            }
            _ => {}
        }
        maximum
    }

    fn misread(&self, how: &str, fix: &str) {
        self.section.misread(self.name, how, fix);
    }

    /// Outside legacy mode, a second parser reads a number again, and knows fewer spellings.
    fn plain(&self, text: &str, capacity: Capacity) -> Capacity {
        let digits = text.strip_suffix('w').unwrap_or(text).trim_matches(' ');
        let is_plain = digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
        let is_out_of_range = matches!(capacity, Capacity::Percent(number) | Capacity::Weight(number) if number < 0.0);
        if self.config.legacy_mode || is_plain || (is_out_of_range && self.name != "maximum-capacity") {
            return capacity;
        }
        if capacity != Capacity::Percent(-1.0) {
            self.misread("counts as not set outside legacy mode", "write plain digits");
        }
        Capacity::Unset
    }

    fn vector(&self, text: &str) -> Result<Capacity, String> {
        let packed = text.replace(' ', "");
        let portions = inside(&packed, '%').filter(|inside| inside.contains('='));
        // Hadoop runs the legacy parser in either mode.
        let amounts = inside(text, ' ').map(|inside| self.amounts(inside)).transpose()?;
        match (self.config.legacy_mode, amounts, portions) {
            (false, _, Some(portions)) => self.portions(portions),
            (true, Some(amounts), _) => Ok(Capacity::Absolute(amounts)),
            (true, None, Some(portions)) => {
                let fix = match portions.contains('%') {
                    true => "set legacy-queue-mode.enabled to false",
                    false => "remove the blanks around it",
                };
                self.misread("counts as not set", fix);
                Ok(Capacity::Unset)
            }
            (false, Some(_), None) => Ok(Capacity::Unset),
            (_, None, None) => Err(EXPECTED.into()),
        }
    }

    fn pairs<'t>(&self, inside: &'t str) -> impl Iterator<Item = (usize, &'t str)> {
        inside.trim_ascii().split(',').filter_map(|pair| {
            let mut parts = pair.split('=');
            let (name, value) = (parts.next()?.trim_ascii(), parts.next().filter(|value| !value.is_empty())?);
            let known = || self.config.resource_names().take(Resource::MAX_TYPES);
            let index = known().position(|known| known == name || (name, known) == ("memory", "memory-mb"));
            if index.is_none() {
                let fix = format!("the types are {}", known().collect::<Vec<_>>().join(", "));
                self.misread(&format!("names {name:?}, which is no resource type and is left out"), &fix);
            }
            Some((index?, value))
        })
    }

    fn in_unit(&self, number: f64, unit: &str, size: f64) -> f64 {
        let amount = (number.trunc() * size).trunc();
        if !unit.is_empty() && !unit.ends_with('i') {
            let meant = format!("write {number}{}i if that is what was meant", unit.to_ascii_uppercase());
            self.misread(&format!("has a decimal unit: {number}{unit} is {amount} MB"), &meant);
        }
        amount
    }

    fn amounts(&self, inside: &str) -> Result<Resource, String> {
        let (mut amounts, mut weights, is_used) = (Resource::ZERO, Vec::new(), self.config.legacy_mode);
        for (index, value) in self.pairs(inside) {
            let (number, unit) = value.split_at(value.find(char::is_alphabetic).unwrap_or(value.len()));
            match unit_size(unit) {
                _ if !unit.chars().all(char::is_alphabetic) => return Err(EXPECTED_AMOUNTS.into()),
                Some(size) => {
                    let number = number.parse::<i64>().map_err(|_| EXPECTED_AMOUNTS)?;
                    amounts[index] = if is_used { self.in_unit(number as f64, unit, size) as i64 } else { number };
                }
                None if is_used => {
                    weights.extend((unit == "w").then_some(number));
                    self.misread(&format!("has the unknown unit {unit:?}, which counts as 0"), "write Mi, Gi or Ti");
                }
                None => {}
            }
        }
        if weights.len() == self.config.resource_types() && weights.iter().all(|&weight| weight == weights[0]) {
            return Err("a plain weight such as 2w, or set legacy-queue-mode.enabled to false".into());
        }
        if is_used && amounts.memory_mb() == 0 && amounts != Resource::ZERO {
            self.misread("has no memory, so all of it counts as not set", "give memory too");
        }
        Ok(amounts)
    }

    fn portions(&self, inside: &str) -> Result<Capacity, String> {
        let mut portions = [Portion::Amount(0.0); Resource::MAX_TYPES];
        for (index, value) in self.pairs(inside) {
            let suffix = value.replace(|c: char| c.is_ascii_digit() || c == '.', "");
            let Some(number) = value.strip_suffix(&suffix) else {
                self.misread(&format!("holds {value:?}, which counts as 0"), "write a number that is not negative");
                continue;
            };
            let number: f32 = number.parse().map_err(|_| "a number for each resource, as in [memory=50%,vcores=2w]")?;
            portions[index] = match (suffix.as_str(), unit_size(&suffix)) {
                ("%", _) => Portion::Percent(number),
                ("w", _) => Portion::Weight(number),
                ("", _) => Portion::Amount(number),
                (unit, Some(size)) => Portion::Amount(self.in_unit(number.into(), unit, size) as f32),
                (unit, None) => {
                    self.misread(&format!("has the unknown unit {unit:?}, which is left out"), "write Mi, Gi or Ti");
                    Portion::Amount(number)
                }
            };
        }
        Ok(Capacity::Mixed(portions))
    }
}

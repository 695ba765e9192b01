//! Reads the values that `heddle.yarn.Wire` writes. Numbers are little-endian, and a length goes before what varies.

use anyhow::{Context, Result, ensure};
use heddle_engine::{Name, Resource};

const TRUNCATED: &str = "the message ends in the middle of a value";

pub struct Reader<'a>(pub &'a [u8]);

impl Reader<'_> {
    fn bytes<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (bytes, rest) = self.0.split_first_chunk().context(TRUNCATED)?;
        self.0 = rest;
        Ok(*bytes)
    }

    pub fn byte(&mut self) -> Result<u8> {
        self.bytes().map(u8::from_le_bytes)
    }

    pub fn flag(&mut self) -> Result<bool> {
        Ok(self.byte()? != 0)
    }

    pub fn int(&mut self) -> Result<i32> {
        self.bytes().map(i32::from_le_bytes)
    }

    /// Hadoop takes a negative count for none.
    pub fn count(&mut self) -> Result<u32> {
        Ok(self.int()?.try_into().unwrap_or(0))
    }

    pub fn id(&mut self) -> Result<u64> {
        self.bytes().map(u64::from_le_bytes)
    }

    pub fn float(&mut self) -> Result<f32> {
        self.bytes().map(f32::from_le_bytes)
    }

    pub fn name(&mut self) -> Result<Name> {
        let length = self.count()? as usize;
        Ok(str::from_utf8(self.0.split_off(..length).context(TRUNCATED)?)?.into())
    }

    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let length = self.count()? as usize;
        let mut items = Vec::with_capacity(length.min(self.0.len()));
        for _ in 0..length {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Each amount is brought within 0 and `most`.
    pub fn amounts(&mut self, most: i64) -> Result<Resource> {
        let types = usize::from(self.byte()?);
        ensure!(types <= Resource::MAX_TYPES, "at most {} resource types are supported", Resource::MAX_TYPES);
        (0..types).try_fold(Resource::ZERO, |all, i| Ok(all.with(i, self.id()?.cast_signed().clamp(0, most))))
    }

    /// The size of a node or a container.
    pub fn size(&mut self) -> Result<Resource> {
        self.amounts(Resource::MAX_AMOUNT)
    }
}

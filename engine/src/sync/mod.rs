//! Everything that threads share comes from here, so that loom can swap in its own primitives and check the code
//! that ships.

mod doorbell;
mod ring;

pub use doorbell::Doorbell;
pub use ring::{Consumer, Producer, ring};

#[cfg(loom)]
mod modelled;
#[cfg(loom)]
pub use modelled::*;

#[cfg(not(loom))]
mod real;
#[cfg(not(loom))]
pub use real::*;

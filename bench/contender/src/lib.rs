//! The contender's side of the benchmark.
//!
//! A contender makes a [`Session`], syncs its cache, and hands a [`Reader`] to
//! [`Session::serve`], which times whatever the harness asks for. `bench/README.md` describes the
//! [`protocol`].

mod kinds;
pub mod protocol;
mod reader;
mod session;
mod timing;

pub use kinds::{SlimPod, Widget};
pub use reader::{Decodes, Reader};
pub use session::{Session, say};

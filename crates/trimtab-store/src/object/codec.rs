//! zstd, with what the objects packed alike have in common.

use std::{
    borrow::Cow,
    cell::RefCell,
    sync::{Arc, LazyLock},
};

use parking_lot::Mutex;
use trimtab_query::Kind;
use zstd::zstd_safe::{self, CCtx, CDict, DCtx, DDict};

use super::{DecodeBudget, Kept};
use crate::wire::Format;

pub(super) const LEVEL: i32 = 1;

/// Below this size, compression saves less than it costs.
const SMALLEST_COMPRESSED: usize = 192;

/// One context for the process: it is large, and held for microseconds.
static COMPRESSOR: LazyLock<Mutex<CCtx<'static>>> = LazyLock::new(|| Mutex::new(CCtx::create()));

thread_local! {
    static EXPANDER: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

/// What all objects from one packer share.
pub(super) struct Family {
    pub(super) kind: Kind,
    pub(super) kept: Option<Arc<Kept>>,
    pub(super) budget: Arc<DecodeBudget>,
    pub(super) failed_decodes: std::sync::atomic::AtomicU64,
}

/// How to read some of a family's objects. Each holds it, so a dictionary goes with its last one.
pub(super) struct Codec {
    pub(super) family: Arc<Family>,
    pub(super) format: Format,
    pub(super) dictionary: Option<DDict<'static>>,
    /// Counts the dictionaries made for this format.
    pub(super) generation: u32,
}

impl Codec {
    pub(super) fn expand<'a>(
        &self,
        data: &'a [u8],
        wire_len: usize,
    ) -> Result<Cow<'a, [u8]>, &'static str> {
        if data.len() == wire_len {
            return Ok(Cow::Borrowed(data));
        }
        let mut bytes = Vec::with_capacity(wire_len);
        EXPANDER
            .with_borrow_mut(|context| match &self.dictionary {
                Some(dictionary) => context.decompress_using_ddict(&mut bytes, data, dictionary),
                None => context.decompress(&mut bytes, data),
            })
            .map_err(zstd_safe::get_error_name)?;
        Ok(Cow::Owned(bytes))
    }
}

/// The compressed bytes, or the same bytes where compression gains under a sixteenth.
pub(super) fn compress(bytes: &[u8], dictionary: Option<&CDict<'static>>) -> Box<[u8]> {
    if bytes.len() < SMALLEST_COMPRESSED {
        return bytes.into();
    }
    let mut packed = Vec::with_capacity(zstd_safe::compress_bound(bytes.len()));
    let written = match dictionary {
        Some(dictionary) => COMPRESSOR
            .lock()
            .compress_using_cdict(&mut packed, bytes, dictionary),
        None => COMPRESSOR.lock().compress(&mut packed, bytes, LEVEL),
    };
    // A copy, because shrinking the buffer in place would leave holes between objects.
    match written {
        Ok(len) if len < bytes.len() - bytes.len() / 16 => packed.as_slice().into(),
        _ => bytes.into(),
    }
}

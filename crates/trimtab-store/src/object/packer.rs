//! Turns wire bytes into objects, and decides when a kind gets a new dictionary.

use std::{
    borrow::Cow,
    fmt, mem,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use parking_lot::Mutex;
use serde_json::Value;
use trimtab_query::Kind;
use zstd::zstd_safe::{CDict, DDict};

use super::{
    DecodeBudget, Kept, Object, Stored,
    codec::{self, Codec, Family},
};
use crate::{
    Error,
    wire::{Encoded, Format, ManagedFields},
};

/// A growing store takes each of these in turn. The first takes about 120 kB with its tables, and
/// the second half a megabyte.
const SIZES: [Size; 2] = [
    Size {
        from_packed_bytes: 64 << 10,
        // zstd gives dictionaries below 16 kB larger tables.
        bytes: 18 << 10,
        sample_every: 1,
    },
    Size {
        from_packed_bytes: 1 << 20,
        bytes: 200 << 10,
        // Neighbours in a list are often replicas of each other.
        sample_every: 6,
    },
];
const SAMPLES: usize = 48;
const SAMPLE_BYTES: usize = 24 << 10;
/// The number of objects over which the compression ratio is judged.
const WINDOW: usize = 2048;
/// How much worse than its first window a dictionary may get.
const TOLERATED_DECAY: f64 = 1.3;
const DICTIONARIES_IN_USE: u32 = 4;

struct Size {
    /// What the objects packed with the size before must weigh for this one to pay.
    from_packed_bytes: usize,
    bytes: usize,
    sample_every: usize,
}

/// Makes the [`Object`]s of one kind.
pub struct Packer {
    family: Arc<Family>,
    trainers: Mutex<Vec<Trainer>>,
}

impl Packer {
    /// A packer of whole objects, or of just their `kept` fields.
    pub fn new(kind: Kind, kept: Option<Arc<Kept>>, budget: Arc<DecodeBudget>) -> Self {
        Self {
            family: Arc::new(Family {
                kind,
                kept,
                budget,
                failed_decodes: 0.into(),
            }),
            trainers: Mutex::default(),
        }
    }

    /// How often one of its objects did not fit the type, path or index that read it.
    pub fn failed_decodes(&self) -> u64 {
        self.family.failed_decodes.load(Relaxed)
    }

    /// An object for keeping: compressed.
    pub fn pack(&self, encoded: Encoded<'_>) -> Result<Object, Error> {
        let (format, bytes) = self.cut(encoded);
        self.build(
            Encoded {
                format,
                bytes: &bytes,
            },
            Trainer::compress,
        )
    }

    /// An object for passing use, such as a write's reply: not compressed.
    pub fn wrap(&self, encoded: Encoded<'_>) -> Result<Object, Error> {
        let (format, bytes) = self.cut(encoded);
        let copy = |trainer: &mut Trainer, bytes: &[u8]| (trainer.plain.clone(), bytes.into());
        self.build(
            Encoded {
                format,
                bytes: &bytes,
            },
            copy,
        )
    }

    /// As [`wrap`](Self::wrap), for a whole object that another packer of the kind has wrapped.
    pub fn cut_down(&self, whole: &Object) -> Result<Object, Error> {
        match self.family.kept {
            Some(_) => self.wrap(whole.expand()?.encoded()),
            None => Ok(whole.clone()),
        }
    }

    /// The same object compressed anew, if that lets go of an old dictionary.
    pub fn renew(&self, object: &Object) -> Option<Object> {
        let codec = &object.stored.codec;
        codec.dictionary.as_ref()?;
        let current = self.with_trainer(codec.format, |trainer| trainer.codec.generation);
        if codec.generation + DICTIONARIES_IN_USE > current {
            return None;
        }
        self.build(object.expand().ok()?.encoded(), Trainer::compress)
            .ok()
    }

    /// Whether packing `encoded` would give what `object` already holds.
    pub fn is_same(&self, object: &Object, encoded: Encoded<'_>) -> bool {
        let Ok(held) = object.expand() else {
            return false;
        };
        let (format, bytes) = self.cut(encoded);
        let (held, offered) = (
            held.encoded(),
            Encoded {
                format,
                bytes: &bytes,
            },
        );
        if held.format == offered.format && held.bytes == offered.bytes {
            return true;
        }
        // The same content has other bytes in another format, and JSON lists leave out the kind.
        let tree = |encoded: Encoded<'_>| {
            encoded
                .decode::<Value>(&self.family.kind, ManagedFields::Keep)
                .ok()
        };
        tree(held).is_some_and(|held| Some(held) == tree(offered))
    }

    fn cut<'a>(&self, encoded: Encoded<'a>) -> (Format, Cow<'a, [u8]>) {
        match self
            .family
            .kept
            .as_ref()
            .and_then(|kept| kept.project(encoded))
        {
            Some(json) => (Format::Json, Cow::Owned(json)),
            None => (encoded.format, Cow::Borrowed(encoded.bytes)),
        }
    }

    fn build(
        &self,
        encoded: Encoded<'_>,
        store: impl FnOnce(&mut Trainer, &[u8]) -> (Arc<Codec>, Box<[u8]>),
    ) -> Result<Object, Error> {
        let header = encoded.header().map_err(|error| self.malformed(error))?;
        if header.name.is_empty() {
            return Err(self.malformed("it has no name"));
        }
        let slash = if header.namespace.is_empty() { "" } else { "/" };
        let parts = [
            &header.namespace,
            slash,
            &header.name,
            &header.uid,
            &header.resource_version,
        ];
        let end_of = |count: usize| parts.iter().take(count).map(|part| part.len()).sum();
        let offset = |at: usize| u32::try_from(at).map_err(|_| self.malformed("it exceeds 4 GB"));
        let wire_len = offset(encoded.bytes.len())?;
        let name_start = u16::try_from(end_of(2))
            .map_err(|_| self.malformed("its namespace is longer than 64 kB"))?;
        let (codec, data) =
            self.with_trainer(encoded.format, |trainer| store(trainer, encoded.bytes));
        Ok(Object::new(Arc::new(Stored {
            codec,
            header: parts.concat().into(),
            data,
            generation: header.generation.unwrap_or(0),
            wire_len,
            name_start,
            key_end: offset(end_of(3))?,
            uid_end: offset(end_of(4))?,
            terminating: header.terminating,
            memo: Mutex::default(),
        })))
    }

    fn with_trainer<T>(&self, format: Format, work: impl FnOnce(&mut Trainer) -> T) -> T {
        let mut trainers = self.trainers.lock();
        match trainers
            .iter_mut()
            .find(|trainer| trainer.codec.format == format)
        {
            Some(trainer) => work(trainer),
            None => work(trainers.push_mut(Trainer::new(self.family.clone(), format))),
        }
    }

    fn malformed(&self, reason: impl fmt::Display) -> Error {
        Error::Malformed {
            kind: self.family.kind.kind.clone(),
            reason: reason.to_string(),
        }
    }
}

/// Compresses one format, and watches how well that goes.
struct Trainer {
    plain: Arc<Codec>,
    codec: Arc<Codec>,
    dictionary: Option<CDict<'static>>,
    window: Window,
    first_ratio: Option<f64>,
    /// How many of the sizes the store has grown into.
    grown: usize,
    /// The next dictionary, while it is being collected.
    samples: Option<Samples>,
}

#[derive(Default)]
struct Window {
    objects: usize,
    wire_bytes: usize,
    packed_bytes: usize,
}

#[derive(Default)]
struct Samples {
    joined: Vec<u8>,
    offered: usize,
}

impl Trainer {
    fn new(family: Arc<Family>, format: Format) -> Self {
        let plain = Arc::new(Codec {
            family,
            format,
            dictionary: None,
            generation: 0,
        });
        Self {
            codec: plain.clone(),
            plain,
            dictionary: None,
            window: Window::default(),
            first_ratio: None,
            grown: 0,
            samples: None,
        }
    }

    fn compress(&mut self, bytes: &[u8]) -> (Arc<Codec>, Box<[u8]>) {
        let data = codec::compress(bytes, self.dictionary.as_ref());
        if data.len() == bytes.len() && bytes.len() > SAMPLE_BYTES {
            // Random data, which no dictionary helps.
            return (self.plain.clone(), data);
        }
        let codec = self.codec.clone();
        self.window.objects += 1;
        self.window.wire_bytes += bytes.len();
        self.window.packed_bytes += data.len();
        if self.samples.is_some() {
            self.sample(bytes);
        } else if self.needs_dictionary() {
            self.samples = Some(Samples::default());
        }
        (codec, data)
    }

    fn needs_dictionary(&mut self) -> bool {
        let alive = Arc::strong_count(&self.codec);
        let packed_bytes = alive * (self.window.packed_bytes / self.window.objects);
        if (SIZES.get(self.grown)).is_some_and(|next| packed_bytes >= next.from_packed_bytes) {
            self.grown += 1;
            return true;
        }
        if self.grown == 0 || self.window.objects < WINDOW {
            return false;
        }
        let window = mem::take(&mut self.window);
        let ratio = window.packed_bytes as f64 / window.wire_bytes as f64;
        ratio > *self.first_ratio.get_or_insert(ratio) * TOLERATED_DECAY
    }

    fn sample(&mut self, bytes: &[u8]) {
        let (Some(samples), Some(size)) = (&mut self.samples, SIZES[..self.grown].last()) else {
            return;
        };
        samples.offered += 1;
        if samples.offered % size.sample_every == 0 {
            samples.joined.extend(bytes.iter().take(SAMPLE_BYTES));
        }
        if samples.joined.len() < size.bytes && samples.offered < SAMPLES * size.sample_every {
            return;
        }
        let joined = mem::take(&mut samples.joined);
        self.samples = None;
        self.window = Window::default();
        self.first_ratio = None;
        let made = CDict::try_create(&joined, codec::LEVEL).zip(DDict::try_create(&joined));
        if let Some((compressing, expanding)) = made {
            self.dictionary = Some(compressing);
            self.codec = Arc::new(Codec {
                family: self.plain.family.clone(),
                format: self.plain.format,
                dictionary: Some(expanding),
                generation: self.codec.generation + 1,
            });
        }
    }
}

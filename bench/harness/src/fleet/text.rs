//! Random names, identifiers and times.

use fastrand::Rng;

const WORDS: &str = "account address agent alert archive audit auth backend backoff batch billing \
    bootstrap breaker broker bucket budget buffer burst cache canary catalog certificate channel \
    checkpoint cipher client cluster codec compaction compression concurrency connection consumer \
    cursor database deadline debug digest discovery domain drain driver election encryption \
    endpoint engine event expiry exporter failover feature filter flush format gateway graceful \
    grpc handshake header health heartbeat history idle index ingest interval inventory issuer \
    journal keepalive keyring latency leader ledger level limit listener locale lock logging \
    manifest memory metrics migration mirror mode namespace notify offset origin parallelism \
    partition payload pipeline plugin policy pool prefix priority producer profile provider proxy \
    queue quota ratio redis region registry replica report request resolver retention retry \
    revision rollout route sampling scheduler schema scope search segment server session shard \
    signing snapshot socket source storage strategy stream sync telemetry template tenant \
    threshold throttle timeout token topic tracing transport upload upstream vault version \
    warmup webhook window worker zone";

/// `count` words, joined by `separator`.
pub(super) fn words(rng: &mut Rng, count: usize, separator: &str) -> String {
    let all: Vec<_> = WORDS.split(' ').collect();
    let chosen: Vec<_> = (0..count).map(|_| pick(rng, &all)).collect();
    chosen.join(separator)
}

pub(super) fn pick<T: Copy + Default>(rng: &mut Rng, choices: &[T]) -> T {
    rng.choice(choices).copied().unwrap_or_default()
}

/// Characters such as Kubernetes appends to generated names.
pub(super) fn suffix(rng: &mut Rng, length: usize) -> String {
    let letter = |_| char::from(pick(rng, b"bcdfghjklmnpqrstvwxz2456789"));
    (0..length).map(letter).collect()
}

pub(super) fn sha256(rng: &mut Rng) -> String {
    format!("{:032x}{:032x}", rng.u128(..), rng.u128(..))
}

pub(super) fn uid(rng: &mut Rng) -> String {
    let (first, second, last) = (rng.u32(..), rng.u16(..), rng.u64(..1 << 48));
    let (version, variant) = (rng.u16(0x4000..0x5000), rng.u16(0x8000..0xc000));
    format!("{first:08x}-{second:04x}-{version:04x}-{variant:04x}-{last:012x}")
}

/// A second in the first months of 2026.
pub(super) fn moment(rng: &mut Rng) -> i64 {
    1_767_225_600 + rng.i64(0..10_000_000)
}

/// A timestamp shortly after `moment`.
pub(super) fn time_after(rng: &mut Rng, moment: i64) -> String {
    let time = jiff::Timestamp::from_second(moment + rng.i64(0..20));
    time.unwrap_or_default().to_string()
}

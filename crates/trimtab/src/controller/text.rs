//! Fitting text to the server's limits.

use sha2::{Digest, Sha256};

/// At most `bytes` of `text`, ending between characters.
pub(super) fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// `text` as a DNS label, which is also valid as the name in a label's key.
pub(super) fn label_name(text: &str) -> String {
    let plain = |c: char| match c.is_ascii_alphanumeric() {
        true => c.to_ascii_lowercase(),
        false => '-',
    };
    let name: String = text.chars().map(plain).take(63).collect();
    match name.trim_matches('-') {
        "" => "unnamed".into(),
        name => name.into(),
    }
}

/// 32 hexadecimal digits that stand for `text`, the same in every process.
pub(super) fn digest(text: &str) -> String {
    let bytes = Sha256::digest(text).into_iter().take(16);
    let digest = bytes.fold(0, |all, byte| all << 8 | u128::from(byte));
    format!("{digest:032x}")
}

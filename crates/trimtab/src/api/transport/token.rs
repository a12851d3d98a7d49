//! Bearer tokens as client-go reads them. kube refuses a token file that ends in a newline, prefers
//! an inline token to the file that renews it, and panics on a token that fits no header.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use http::{HeaderValue, Request, header::AUTHORIZATION};
use kube::config::AuthInfo;
use parking_lot::Mutex;
use secrecy::ExposeSecret;
use tokio::time::Instant;

use crate::api::{Error, Result};

/// The kubelet replaces a token at least two minutes before it expires.
const REREAD_AFTER: Duration = Duration::from_secs(50);

/// A token that someone else keeps fresh.
pub(super) struct TokenFile {
    path: PathBuf,
    last: Mutex<(HeaderValue, Instant)>,
}

impl TokenFile {
    /// Takes the user's token file, if any, out of kube's hands.
    pub(super) fn take(user: &mut AuthInfo) -> Result<Option<Self>> {
        user.token.take_if(|it| it.expose_secret().is_empty());
        let inline = user.token.as_ref().map(|it| header(it.expose_secret()));
        let Some(path) = user.token_file.take().map(PathBuf::from) else {
            return inline.transpose().map(|_| None);
        };
        let first = read(&path).or_else(|error| inline.unwrap_or(Err(error)))?;
        // A token outranks a plug-in, which kube would otherwise now run.
        (user.token, user.exec) = (None, None);
        let last = Mutex::new((first, Instant::now()));
        Ok(Some(Self { path, last }))
    }

    /// While the file is unusable, the last good token serves.
    pub(super) fn authorize<B>(&self, request: &mut Request<B>) {
        let (token, read_at) = &mut *self.last.lock();
        if read_at.elapsed() >= REREAD_AFTER {
            *read_at = Instant::now();
            match read(&self.path) {
                Ok(fresh) => *token = fresh,
                Err(error) => tracing::warn!(%error, "still using the previous token"),
            }
        }
        request.headers_mut().insert(AUTHORIZATION, token.clone());
    }
}

fn read(path: &Path) -> Result<HeaderValue> {
    let problem = match fs::read_to_string(path).as_deref().map(str::trim) {
        Ok("") => "it is empty".to_owned(),
        Ok(token) => return header(token),
        Err(error) => error.to_string(),
    };
    let path = path.display();
    Err(Error::config(format!(
        "cannot read a token from {path}: {problem}"
    )))
}

fn header(token: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::try_from(format!("Bearer {token}"))
        .map_err(|_| Error::config("the token holds a line break or a control character"))?;
    value.set_sensitive(true);
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_unusable_inline_token_neither_spoils_nor_replaces_the_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let take = |token| {
            let user = serde_json::json!({ "token": token, "tokenFile": file.path() });
            TokenFile::take(&mut serde_json::from_value(user).unwrap())
        };
        assert!(take("").is_err());
        fs::write(&file, "good").unwrap();
        assert!(take("bad\n").unwrap().is_some());
    }

    #[tokio::test(start_paused = true)]
    async fn a_new_token_is_picked_up_and_an_emptied_file_is_not() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "first").unwrap();
        let mut user =
            serde_json::from_value(serde_json::json!({ "tokenFile": file.path() })).unwrap();
        let token = TokenFile::take(&mut user).unwrap().unwrap();
        for (written, sent) in [("", "Bearer first"), ("second\n", "Bearer second")] {
            fs::write(&file, written).unwrap();
            tokio::time::advance(REREAD_AFTER).await;
            let mut request = Request::new(());
            token.authorize(&mut request);
            assert_eq!(request.headers()[AUTHORIZATION], sent);
        }
    }
}

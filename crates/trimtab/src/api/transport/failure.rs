//! What a failure to send or receive means.

use std::error::Error as StdError;

use hyper_util::client::legacy;
use kube::client::AuthError;

use super::pool::NotConnected;

fn chain(error: &kube::Error) -> impl Iterator<Item = &(dyn StdError + 'static)> {
    std::iter::successors(Some(error as &(dyn StdError + 'static)), |&error| {
        error.source()
    })
}

/// Whether no connection was made, so that no byte of the request left.
pub(in crate::api) fn failed_to_connect(error: &kube::Error) -> bool {
    chain(error).any(|cause| {
        cause.is::<NotConnected>() || cause.downcast_ref().is_some_and(legacy::Error::is_connect)
    })
}

/// Whether the request was held back for want of credentials.
pub(in crate::api) fn failed_to_authenticate(error: &kube::Error) -> bool {
    chain(error).any(|cause| cause.is::<AuthError>())
}

/// The chain of causes, without the credentials that some of kube's messages quote.
pub(in crate::api) fn describe(error: &kube::Error) -> String {
    if let kube::Error::ProxyProtocolUnsupported { .. } = error {
        return "the proxy's address must begin with http://, https:// or socks5://".to_owned();
    }
    match chain(error).find_map(|cause| cause.downcast_ref()) {
        Some(AuthError::AuthExecRun { out, .. }) => {
            let said = crate::api::status::printable(&String::from_utf8_lossy(&out.stderr));
            return format!("the credential plug-in failed ({}): {said}", out.status);
        }
        Some(AuthError::AuthExecParse(_)) => {
            return "the credential plug-in did not print an ExecCredential".to_owned();
        }
        Some(AuthError::AuthExec(_)) => return "the auth provider gave no token".to_owned(),
        _ => {}
    }
    let wrapped = matches!(error, kube::Error::Service(_) | kube::Error::HyperError(_));
    let mut text = String::new();
    for cause in chain(error)
        .skip(usize::from(wrapped))
        .map(ToString::to_string)
    {
        if !text.contains(&cause) {
            text += if text.is_empty() { "" } else { ": " };
            text += &cause;
        }
    }
    text
}

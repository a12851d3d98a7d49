//! What to do next, for errors whose own message cannot know.

use trimtab::api;

pub(crate) fn api_cause(error: &anyhow::Error) -> Option<&api::Error> {
    match error.downcast_ref() {
        Some(trimtab::Error::Api(error)) => Some(error),
        _ => error.downcast_ref(),
    }
}

pub(crate) fn after(error: &anyhow::Error) -> Option<&'static str> {
    let error = api_cause(error)?;
    Some(match (error, error.status().map(|status| status.code)) {
        (api::Error::Config { .. }, _) => {
            "Choose a cluster with --kubeconfig and --context, or start one with `trimtab up`."
        }
        (api::Error::Connection { cause, .. }, _) if cause.contains("peer certificate") => {
            "The kubeconfig's certificate-authority or server does not fit the server's certificate: get a fresh kubeconfig."
        }
        (api::Error::Connection { .. } | api::Error::TimedOut { .. }, _) => {
            "Check that the cluster is running, and that --kubeconfig and --context name the right one."
        }
        (api::Error::NoSuchKind { .. }, _) => "`kubectl api-resources` lists the server's kinds.",
        (_, Some(401)) => "The server does not accept your credentials: log in again.",
        (_, Some(403)) if error.call().is_some_and(|call| call.all_namespaces) => {
            "Try one namespace with -n. `kubectl auth can-i --list` shows your rights."
        }
        (_, Some(403)) => "`kubectl auth can-i --list` shows your rights.",
        _ => return None,
    })
}

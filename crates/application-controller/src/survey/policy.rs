//! What the operator lets Applications ask for.

use futures::future::join_all;

use crate::{
    application::GroupKind,
    kinds::{Kinds, Miss, spelling::means},
};

/// The operator's limits on what Applications may ask for.
pub(crate) struct Policy {
    pub(crate) may_adopt: bool,
    /// Empty allows all.
    pub(crate) allowed_kinds: Vec<GroupKind>,
}

impl Policy {
    /// A mistake in the list would drop the kind that was meant from every Application.
    pub(crate) async fn warn_of_absent_kinds(&self, kinds: &Kinds) {
        let resolved = join_all(self.allowed_kinds.iter().map(|kind| kinds.resolve(kind))).await;
        for (kind, resolved) in self.allowed_kinds.iter().zip(resolved) {
            if let Err(Miss::Absent { likely }) = resolved {
                let hint = likely.map(|it| format!("; did you mean {it}?"));
                let hint = hint.unwrap_or_default();
                tracing::warn!("--allowed-kinds: the server has no kind {kind}{hint}");
            }
        }
    }

    pub(super) fn allows(&self, kind: &GroupKind) -> bool {
        self.allowed_kinds.is_empty() || self.allowed_kinds.iter().any(|it| means(it, kind))
    }
}

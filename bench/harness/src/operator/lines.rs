//! How long each operator's source is.

use crate::contender::Contender;
use crate::report::{Section, Target, Unit};

const SOURCES: [(Contender, &[&str]); 3] = [
    (
        Contender::Trimtab,
        &[include_str!("../../../../examples/webapp/src/main.rs")],
    ),
    (
        Contender::KubeRsTuned,
        &[include_str!("../../../peers/operator/src/main.rs")],
    ),
    (
        Contender::GoTuned,
        &[
            include_str!("../../../peers/go/operator/controller.go"),
            include_str!("../../../peers/go/operator/main.go"),
            include_str!("../../../peers/go/operator/types.go"),
        ],
    ),
];

pub(super) fn record(section: &mut Section) {
    for (contender, files) in SOURCES {
        let lines = files.iter().flat_map(|file| file.lines()).map(str::trim);
        let code = lines.filter(|line| !line.is_empty() && !line.starts_with("//"));
        let measure = Unit::Count.of("lines of code").target(Target::Times(2.0));
        section.record(measure, contender, code.count() as f64);
    }
    section.note(
        "Imports, types, `main` and the reconciler count, as rustfmt and gofmt leave them. \
         Blank lines, comments, tests, manifests and Go's deep-copy methods do not.",
    );
}

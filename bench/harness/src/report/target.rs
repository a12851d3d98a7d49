//! What trimtab should reach, and whether it did.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Measure, Unit};
use crate::contender::Contender;

/// How far above the bare download still counts as reaching it.
const NEAR_FLOOR: f64 = 1.1;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Target {
    /// This many times better than the best peer.
    Times(f64),
    /// The same, or near the bare download.
    TimesOrFloor(f64),
    /// No worse than Go with its default settings.
    GoDefault,
    /// No worse than kube-rs with its better setting.
    KubeRs,
    /// No more than this, whatever the peers do.
    AtMost(f64),
    /// At ten times the usual size, no more than this many times the usual cost.
    Growth(f64),
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Times(times) => write!(f, "{times}x"),
            Self::TimesOrFloor(times) => write!(f, "{times}x, or download + 10%"),
            Self::GoDefault => f.write_str("1x go"),
            Self::KubeRs => f.write_str("1x kube-rs"),
            Self::AtMost(limit) => write!(f, "at most {limit}"),
            Self::Growth(limit) => write!(f, "at most {limit}x"),
        }
    }
}

/// trimtab's median beside a peer's. A part is missing if those contenders did not run.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Verdict {
    /// The best of the peers that the target names.
    pub(super) against: Option<Contender>,
    /// That peer's median over trimtab's: above 1, trimtab is ahead.
    pub(super) ratio: Option<f64>,
    pub(super) met: Option<bool>,
}

impl Verdict {
    pub(super) fn new(measure: &Measure, medians: &BTreeMap<Contender, f64>) -> Self {
        if let (Some(usual), Some(tenfold)) = (
            medians.get(&Contender::Usual),
            medians.get(&Contender::Tenfold),
        ) {
            return Self::of_growth(measure, tenfold / usual);
        }
        let Some(&ours) = medians.get(&Contender::Trimtab) else {
            return Self::default();
        };
        let is_rival = |who: Contender| match measure.target {
            Some(Target::GoDefault) => who == Contender::Go,
            Some(Target::KubeRs) => matches!(who, Contender::KubeRs | Contender::KubeRsTuned),
            Some(Target::AtMost(_)) => false,
            _ => who.is_peer() && measure.unit != Unit::Share,
        };
        let rivals = medians.iter().filter(|(who, _)| is_rival(**who));
        let best = rivals.min_by(|a, b| a.1.total_cmp(b.1));
        let beats = |times: f64| best.map(|(_, theirs)| ours * times <= *theirs);
        let floor = medians.get(&Contender::Download);
        let met = measure.target.and_then(|target| match target {
            Target::TimesOrFloor(_) if floor.is_some_and(|f| ours <= f * NEAR_FLOOR) => Some(true),
            Target::Times(times) | Target::TimesOrFloor(times) => beats(times),
            Target::GoDefault | Target::KubeRs => beats(1.0),
            Target::AtMost(limit) => Some(ours <= limit),
            Target::Growth(_) => None,
        });
        Self {
            against: best.map(|(who, _)| *who),
            ratio: best
                .map(|(_, theirs)| theirs / ours)
                .filter(|r| r.is_finite() && *r > 0.0),
            met,
        }
    }

    fn of_growth(measure: &Measure, ratio: f64) -> Self {
        Self {
            against: Some(Contender::Usual),
            ratio: Some(ratio).filter(|ratio| ratio.is_finite()),
            met: match measure.target {
                Some(Target::Growth(limit)) => Some(ratio <= limit),
                _ => None,
            },
        }
    }
}

//! What a test and its proxy's thread share: the rules and the record.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::{Fault, Request, Rule};

/// One request and its response. It is open for as long as this value lives.
pub(super) struct Exchange {
    pub(super) record: Arc<Mutex<Request>>,
    rules: Mutex<Vec<Rule>>,
    pub(super) cut: CancellationToken,
    pub(super) stalled: CancellationToken,
}

impl Exchange {
    pub(super) fn request(&self) -> Request {
        self.record.lock().clone()
    }

    pub(super) fn rules(&self) -> Vec<Rule> {
        self.rules.lock().clone()
    }
}

#[derive(Default)]
pub(super) struct State {
    rules: Vec<Rule>,
    pub(super) records: Vec<Arc<Mutex<Request>>>,
    open: Vec<Weak<Exchange>>,
    refusals: Vec<Rule>,
    /// Ends the connections accepted so far.
    connections: CancellationToken,
}

impl State {
    pub(super) fn begin(&mut self, request: Request) -> Arc<Exchange> {
        self.rules.retain(|rule| !rule.is_removed());
        let mut rules = Vec::new();
        let mut is_decided = false;
        for rule in &self.rules {
            let decides = rule.fault().decides_answer();
            if !(decides && is_decided) && rule.claim(&request) {
                is_decided |= decides;
                rules.push(rule.clone());
            }
        }
        let exchange = Arc::new(Exchange {
            record: Arc::new(Mutex::new(request)),
            rules: Mutex::new(rules),
            cut: CancellationToken::new(),
            stalled: CancellationToken::new(),
        });
        self.records.push(exchange.record.clone());
        self.open.retain(|open| open.strong_count() > 0);
        self.open.push(Arc::downgrade(&exchange));
        exchange
    }

    pub(super) fn open(&self) -> Vec<Arc<Exchange>> {
        self.open.iter().filter_map(Weak::upgrade).collect()
    }

    pub(super) fn add(&mut self, rule: &Rule) {
        if matches!(rule.fault(), Fault::Hold | Fault::Lag(_)) {
            for exchange in self
                .open()
                .iter()
                .filter(|exchange| rule.claim(&exchange.request()))
            {
                exchange.rules.lock().push(rule.clone());
            }
        }
        self.rules.push(rule.clone());
    }

    pub(super) fn refuse(&mut self, rule: &Rule) {
        self.refusals.retain(|rule| !rule.is_removed());
        self.refusals.push(rule.clone());
        std::mem::take(&mut self.connections).cancel();
    }

    /// The signal that will end a new connection, or nothing if it is refused.
    pub(super) fn admit(&self) -> Option<CancellationToken> {
        (!self.refusals.iter().any(Rule::count_hit)).then(|| self.connections.clone())
    }
}

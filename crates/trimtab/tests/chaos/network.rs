//! What goes wrong between a process and the server.

use std::{sync::Arc, time::Duration};

use fastrand::Rng;
use trimtab_testkit::{
    Fault, Proxy, Reply,
    proxy::{Request, Rule},
};

use crate::{report, storm::Storm, world::pick};

type Victims = fn(&Request) -> bool;
type Recipe = fn(&mut Rng) -> (Victims, Fault);

/// Faults that last a while.
pub(crate) const RULES: [(&str, Recipe); 14] = [
    ("410", |_| (is_load, Fault::Fail(Reply::status(410)))),
    ("410 in a watch", |_| (Request::is_watch, Fault::Expire)),
    ("429", |rng| {
        let reply = Reply::status(429).retry_after(rng.u32(..2));
        (any(rng), Fault::Fail(reply))
    }),
    ("500", |rng| (any(rng), Fault::Fail(Reply::status(500)))),
    ("504", |rng| (any(rng), Fault::Fail(Reply::status(504)))),
    ("plain text", |rng| {
        let code = pick(rng, &[200, 502, 503]);
        let victims = if code == 200 { is_load } else { any(rng) };
        (victims, Fault::Fail(Reply::text(code, "no upstream\n")))
    }),
    ("truncation", |rng| {
        (any(rng), Fault::CutAfter(rng.usize(..2000)))
    }),
    ("stalled body", |rng| {
        (any(rng), Fault::StallAfter(rng.usize(..2000)))
    }),
    ("stalled request", |rng| (any(rng), Fault::Stall)),
    ("held body", |rng| (any(rng), Fault::Hold)),
    ("lag", |rng| {
        let lag = Duration::from_millis(rng.u64(50..800));
        (any(rng), Fault::Lag(lag))
    }),
    ("disconnect", |rng| (any(rng), Fault::Disconnect)),
    ("lost reply", |_| (Request::is_write, Fault::LoseReply)),
    ("false failure", |_| {
        (Request::is_write, Fault::ReplaceReply(Reply::status(500)))
    }),
];

/// Keeps each watch and list behind by its own delay, so that reads race with what is on its way.
pub(crate) async fn slow_down(proxy: Arc<Proxy>, mut storm: Storm) {
    while storm.lasts(0..300).await {
        let rules = [(); 3].map(|()| {
            let is_unlucky = one_in(2, &mut storm.rng);
            let lag = Duration::from_millis(storm.rng.u64(50..500));
            let is_slow =
                move |it: &Request| (it.is_watch() || it.verb == "list") && is_unlucky(it);
            proxy.rule(is_slow, Fault::Lag(lag))
        });
        storm.lasts(2000..5000).await;
        rules.iter().for_each(Rule::remove);
    }
}

pub(crate) async fn disturb(proxy: Arc<Proxy>, mut storm: Storm) {
    while storm.lasts(0..600).await {
        let rng = &mut storm.rng;
        let (name, recipe) = pick(rng, &RULES);
        let (victims, fault) = recipe(rng);
        let is_unlucky = one_in(rng.u64(1..4), rng);
        let rule = proxy.rule(move |it| victims(it) && is_unlucky(it), fault);
        match rng.u8(..20) {
            0 => {
                let refusal = proxy.refuse();
                storm.lasts(100..1500).await;
                report::count("refused connection", refusal.hits());
                refusal.remove();
            }
            1 => report::count("dead connection", proxy.stall(is_unlucky)),
            2..9 => report::count("cut", proxy.cut(is_unlucky)),
            _ => {}
        }
        storm.lasts(200..1500).await;
        rule.remove();
        report::count(name, rule.hits());
    }
}

fn one_in(odds: u64, rng: &mut Rng) -> impl Fn(&Request) -> bool + Copy + use<> {
    let salt = rng.u64(..);
    move |request| {
        let moment = report::clock(request.received).as_nanos() as u64;
        Rng::with_seed(salt ^ moment).u64(..odds) == 0
    }
}

fn any(rng: &mut Rng) -> Victims {
    let choices: [Victims; 4] = [|_| true, Request::is_watch, is_load, Request::is_write];
    pick(rng, &choices)
}

fn is_load(request: &Request) -> bool {
    request.verb == "list" || request.verb == "get" || request.param("sendInitialEvents").is_some()
}

pub(crate) fn feeds_secrets(request: &Request) -> bool {
    request.is("watch", "secrets") || request.is("list", "secrets")
}

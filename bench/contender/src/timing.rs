//! Runs the harness's requests against a [`Reader`].

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use tokio::runtime::Runtime;

use crate::Reader;
use crate::protocol::{Answer, Loop, Read, Timing, View};

enum Prepared<R: Reader> {
    Get(R::Key),
    List(R::Query),
}

fn prepare<R: Reader>(reader: &R, read: &Read) -> Result<Prepared<R>> {
    Ok(match read {
        Read::Get(name) => Prepared::Get(reader.key(name)),
        Read::List(filter) => Prepared::List(reader.query(filter)?),
    })
}

/// Reads, shows the result to `visit`, and drops it.
async fn run<R: Reader>(
    reader: &R,
    read: &Prepared<R>,
    visit: impl FnOnce(&[R::Handle]) -> Result<()>,
) -> Result<()> {
    match read {
        Prepared::Get(key) => visit(black_box(reader.get(key).await?).as_slice()),
        Prepared::List(query) => visit(&black_box(reader.list(query).await?)),
    }
}

pub(crate) async fn check<R: Reader>(reader: &R, reads: &[Read]) -> Result<Vec<Answer>> {
    let mut answers = Vec::new();
    for read in reads {
        let mut answer = Answer::default();
        run(reader, &prepare(reader, read)?, |handles| {
            for handle in handles {
                answer.add(R::identity(handle).each_ref().map(AsRef::as_ref));
            }
            Ok(())
        })
        .await?;
        answers.push(answer);
    }
    Ok(answers)
}

pub(crate) fn time<R: Reader>(runtime: &Runtime, reader: &R, plan: &Loop) -> Result<Timing> {
    let reads = plan.reads.iter().map(|read| prepare(reader, read));
    let reads = reads.collect::<Result<Vec<_>>>()?;
    let work = || runtime.block_on(passes(reader, &reads, plan));
    let before = reader.decodes().unwrap_or_default();
    let mut total = std::thread::scope(|scope| {
        let others: Vec<_> = (1..plan.threads).map(|_| scope.spawn(work)).collect();
        let mut total = work()?;
        for other in others {
            let timing = other.join().map_err(|_| anyhow!("a reader panicked"))??;
            total.reads += timing.reads;
            total.objects += timing.objects;
            total.nanos += timing.nanos;
        }
        anyhow::Ok(total)
    })?;
    let after = reader.decodes().unwrap_or_default();
    total.hits = after.hits - before.hits;
    total.misses = after.misses - before.misses;
    Ok(total)
}

async fn passes<R: Reader>(reader: &R, reads: &[Prepared<R>], plan: &Loop) -> Result<Timing> {
    let deadline = Instant::now() + Duration::from_millis(plan.millis);
    let mut total = Timing::default();
    loop {
        if plan.repeats == 0 {
            batch(reader, reads.iter(), plan.view, &mut total).await?;
        } else {
            for read in reads {
                batch(reader, [read], plan.view, &mut Timing::default()).await?;
                let repeated = (0..plan.repeats).map(|_| read);
                batch(reader, repeated, plan.view, &mut total).await?;
            }
        }
        if Instant::now() >= deadline {
            return Ok(total);
        }
    }
}

/// Times many reads together, because the clock costs as much as a fast get.
async fn batch<'a, R: Reader + 'a>(
    reader: &R,
    reads: impl IntoIterator<Item = &'a Prepared<R>>,
    view: View,
    total: &mut Timing,
) -> Result<()> {
    let start = Instant::now();
    for read in reads {
        run(reader, read, |handles| {
            total.reads += 1;
            total.objects += handles.len() as u64;
            match view {
                View::Handles => Ok(()),
                View::Typed | View::Slim => handles.iter().try_for_each(R::decode),
            }
        })
        .await?;
    }
    total.nanos += u64::try_from(start.elapsed().as_nanos())?;
    Ok(())
}

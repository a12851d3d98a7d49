//! Growing, jittered delays between attempts.

use std::time::Duration;

/// Delays that double from `first` up to `max`.
#[derive(Clone, Debug)]
pub struct Backoff {
    first: Duration,
    max: Duration,
    next: Duration,
}

impl Backoff {
    /// Starts at `first`. No delay exceeds `max`.
    pub fn new(first: Duration, max: Duration) -> Self {
        let first = first.min(max);
        Self {
            first,
            max,
            next: first,
        }
    }

    /// The next delay, shortened by up to a quarter so that clients that failed together drift apart.
    pub fn next_delay(&mut self) -> Duration {
        let delay = self.next;
        self.next = delay.saturating_mul(2).min(self.max);
        delay - (delay / 4).mul_f64(fastrand::f64())
    }

    /// Goes back to the first delay.
    pub fn reset(&mut self) {
        self.next = self.first;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_maximum_and_start_again_after_a_reset() {
        let mut backoff = Backoff::new(Duration::from_secs(4), Duration::from_secs(20));
        for _ in 0..2 {
            for full in [4.0, 8.0, 16.0, 20.0, 20.0] {
                assert!((full * 0.75..=full).contains(&backoff.next_delay().as_secs_f64()));
            }
            backoff.reset();
        }
    }
}

//! Limiting the rate of handshakes: a bucket of tokens, and random drops while it runs dry.

use super::Millis;
use crate::config::{CERTAIN, ConnectionThrottle};

#[derive(Default)]
pub struct Bucket {
    used: u64,
    filled: Millis,
    adjusted: Millis,
    /// In millionths.
    pub drop_chance: u64,
}

impl Bucket {
    pub fn admit(
        &mut self,
        rules: &ConnectionThrottle,
        weight: u64,
        now: Millis,
        random: u64,
    ) -> bool {
        let fills = (now - self.filled) / rules.fill_ms;
        self.used = self.used.saturating_sub(fills.saturating_mul(rules.fill_count));
        self.filled += fills * rules.fill_ms;
        let has_tokens = self.used + weight <= rules.tokens;
        if rules.freeze_ms.is_some_and(|freeze| now - self.adjusted > freeze) {
            self.adjusted = now;
            if !has_tokens {
                self.drop_chance = CERTAIN.min(self.drop_chance + rules.drop_increase);
            } else if self.used.saturating_mul(CERTAIN) / rules.tokens <= rules.decrease_below {
                self.drop_chance = self.drop_chance.saturating_sub(rules.drop_decrease);
            }
        }
        let is_admitted = has_tokens && random % CERTAIN >= self.drop_chance;
        self.used += if is_admitted { weight } else { 0 };
        is_admitted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drops_grow_likelier_while_it_is_dry_and_fade_once_it_is_full() {
        let rules = ConnectionThrottle {
            tokens: 2,
            fill_ms: 100,
            fill_count: 1,
            freeze_ms: Some(0),
            drop_increase: CERTAIN / 2,
            drop_decrease: CERTAIN / 4,
            decrease_below: 0,
            weights: [1; 3],
        };
        let mut bucket = Bucket::default();
        let mut admit = |now| (bucket.admit(&rules, 1, now, CERTAIN / 3), bucket.drop_chance);
        assert_eq!([1, 2, 3].map(&mut admit), [(true, 0), (true, 0), (false, CERTAIN / 2)]);
        assert_eq!([100, 200].map(&mut admit), [(false, CERTAIN / 2), (true, CERTAIN / 4)]);
    }
}

//! Keeping clients through a short election, so that they need not reconnect.

use std::sync::Arc;

use super::Replica;
use super::core::Core;
use super::effect::Mode;
use crate::pipeline::Client;
use crate::session::Millis;

/// After this long the clients are better off trying another server.
const HOLD_LIMIT: Millis = 1500;

impl Core {
    /// Closes the connections that have a request under way, and holds the rest.
    pub fn hold_clients(&mut self, why: &str) {
        for session in self.clients.hold_all() {
            self.evict(session, why);
        }
        self.writers.clear();
        self.held_until.get_or_insert(self.now.monotonic + HOLD_LIMIT);
    }
}

impl Replica {
    pub(super) fn tend_held_clients(&mut self) {
        let Some(until) = self.core.held_until else { return };
        let (mode, core) = (self.mode(), &mut self.core);
        match mode {
            None if core.now.monotonic < until => {}
            None | Some(Mode::ReadOnly) => core.evict_all("the election is taking long"),
            Some(Mode::Leader) if !core.settings.leader_serves => {
                core.evict_all("leaderServes is no")
            }
            Some(_) => {
                core.held_until = None;
                core.finish
                    .to_wake
                    .extend(core.clients.held().inspect(|it| it.offer_resumption()).cloned());
            }
        }
    }

    /// A request that a later election has overtaken is dropped. There will be another offer.
    pub(super) fn resume_held(&mut self, client: &Arc<dyn Client>) {
        if self.mode().is_some()
            && let Some(session) = self.core.clients.release(client.id())
        {
            self.confirm_session(client, session);
        }
    }
}

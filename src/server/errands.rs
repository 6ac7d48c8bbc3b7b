//! Carrying out the replica's rarer effects.

use std::ops::ControlFlow;
use std::sync::Arc;

use tokio::sync::mpsc::UnboundedReceiver;

use super::ServerError;
use super::listeners::Listeners;
use crate::net::{Hub, dial_link};
use crate::pipeline::Shared;
use crate::pipeline::background::Task;
use crate::storage::{Directory, SLICE_BYTES};
use crate::zab::Effect;

pub struct Errands {
    pub hub: Arc<Hub>,
    pub shared: Arc<Shared>,
    pub directory: Arc<Directory>,
    pub listeners: Listeners,
}

impl Errands {
    /// Returns only if the server cannot go on.
    pub async fn run(mut self, mut effects: UnboundedReceiver<Effect>) -> ServerError {
        loop {
            let effect = effects.recv().await.expect("the hub, which we hold, has the sender");
            match (effect, self.listeners.peers()) {
                (Effect::Run(task), _) => self.start(task),
                (Effect::Dial { link, addresses, .. }, Some(peers)) => {
                    tokio::spawn(dial_link(self.hub.clone(), peers.gate.clone(), link, addresses));
                }
                (Effect::Notify { server, notification }, Some(peers)) => {
                    peers.votes.notify(server, notification)
                }
                (Effect::Members { active, pending }, _) => {
                    if let Err(error) = self.listeners.follow(&active, pending.as_ref()).await {
                        return error;
                    }
                }
                _ => unreachable!("the hub handles wake-ups, and a standalone server has no peers"),
            }
        }
    }

    fn start(&self, mut task: Task) {
        let (hub, shared, directory) =
            (self.hub.clone(), self.shared.clone(), self.directory.clone());
        tokio::task::spawn_blocking(move || {
            loop {
                if let ControlFlow::Break(result) = task.step(&shared, &directory, SLICE_BYTES) {
                    return hub.turn().task_done(result);
                }
            }
        });
    }
}

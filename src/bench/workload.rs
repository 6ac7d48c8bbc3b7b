//! Which requests each workload is made of.

use std::ops::Range;

use super::Options;
use super::request::{CHILDREN, Request};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Workload {
    /// getData of random nodes
    Get,
    /// setData of random nodes
    Set,
    /// 90% getData and 10% setData on each connection
    Mixed,
    /// Each connection creates its share of the nodes and deletes it, over and over
    CreateDelete,
    /// multi of 10 setData, counted as one operation
    Multi,
    /// getChildren of a node with 1,000 children
    Children,
    /// Create the nodes, with 16-byte names, and leave them there
    Fill,
}

impl Options {
    /// How many nodes the run uses, numbered from 0.
    pub(super) fn node_count(&self) -> u32 {
        match self.workload {
            Workload::Children => CHILDREN,
            Workload::CreateDelete => self.nodes.max(self.connections),
            _ => self.nodes,
        }
    }

    pub(super) fn nodes_needed_at_start(&self) -> u32 {
        match self.workload {
            Workload::CreateDelete | Workload::Fill => 0,
            _ => self.node_count(),
        }
    }
}

/// The requests of one connection. Only those of `fill` come to an end.
pub(super) struct Requests {
    workload: Workload,
    nodes: u32,
    /// The nodes that only this connection creates and deletes.
    share: Range<u32>,
    rest_of_pass: Range<u32>,
    deleting: bool,
    random: fastrand::Rng,
}

impl Requests {
    pub fn new(options: &Options, connection: u32) -> Self {
        let nodes = options.node_count();
        let bound = |connection: u32| {
            (u64::from(nodes) * u64::from(connection) / u64::from(options.connections)) as u32
        };
        let share = bound(connection)..bound(connection + 1);
        Self {
            workload: options.workload,
            nodes,
            rest_of_pass: share.clone(),
            share,
            deleting: false,
            random: fastrand::Rng::with_seed(connection.into()),
        }
    }
}

impl Iterator for Requests {
    type Item = Request;

    #[inline]
    fn next(&mut self) -> Option<Request> {
        let any_node = self.random.u32(..self.nodes);
        match self.workload {
            Workload::Mixed if self.random.u32(..10) == 0 => Some(Request::Set(any_node)),
            Workload::Get | Workload::Mixed => Some(Request::Get(any_node)),
            Workload::Set => Some(Request::Set(any_node)),
            Workload::Multi => Some(Request::Multi(any_node)),
            Workload::Children => Some(Request::Children),
            Workload::Fill => self.rest_of_pass.next().map(Request::Create),
            Workload::CreateDelete => {
                if self.rest_of_pass.is_empty() {
                    self.rest_of_pass = self.share.clone();
                    self.deleting = !self.deleting;
                }
                let request = if self.deleting { Request::Delete } else { Request::Create };
                self.rest_of_pass.next().map(request)
            }
        }
    }
}
